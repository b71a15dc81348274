/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The features that are fed by the libraries in the target. */
#ifndef JFRPROF_RECORDER_HEAP_H
#define JFRPROF_RECORDER_HEAP_H

#include "recorder/feature.h"

int allocations_install(struct recorder *recorder, struct jfr_error *error);
int leaks_install(struct recorder *recorder, struct jfr_error *error);
int preload_install(struct recorder *recorder, struct jfr_error *error);
int scopes_install(struct recorder *recorder, struct jfr_error *error);

/* The class that events give a block of this enum jfrprof_alloc_kind. */
const char *allocation_class(uint32_t kind);

#endif

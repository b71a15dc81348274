/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_FEATURES_RESIDENT_RESIDENT_H
#define JFRPROF_FEATURES_RESIDENT_RESIDENT_H

#include "features/heap/heap.h"

/* @leaks is installed already, or NULL. */
int resident_install(struct recorder *recorder, const struct leaks *leaks, struct error *error);

#endif

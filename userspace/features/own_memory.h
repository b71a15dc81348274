/* SPDX-License-Identifier: GPL-2.0-or-later */
/* jdk.NativeMemoryUsage: what the recorder, and the module on its behalf, have allocated. */
#ifndef JFRPROF_FEATURES_OWN_MEMORY_H
#define JFRPROF_FEATURES_OWN_MEMORY_H

#include "recorder/feature.h"

int own_memory_install(struct recorder *recorder, struct error *error);

#endif

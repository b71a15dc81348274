/* SPDX-License-Identifier: GPL-2.0-or-later */
/* jfrprof.Stall: long stretches that a thread spent off the CPU. */
#ifndef JFRPROF_FEATURES_STALLS_H
#define JFRPROF_FEATURES_STALLS_H

#include "recorder/feature.h"

int stalls_install(struct recorder *recorder, struct error *error);

#endif

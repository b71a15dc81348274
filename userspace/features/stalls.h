/* SPDX-License-Identifier: GPL-2.0-or-later */
/* jfrprof.Stall: long stretches that a thread spent off the CPU. */
#ifndef JFRPROF_FEATURES_STALLS_H
#define JFRPROF_FEATURES_STALLS_H

#include "features/shares/shares.h"

int stalls_install(struct shares *shares, struct error *error);

#endif

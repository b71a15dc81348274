/* SPDX-License-Identifier: GPL-2.0-or-later */
/* jfrprof.ProcessExit. */
#ifndef JFRPROF_FEATURES_EXITS_H
#define JFRPROF_FEATURES_EXITS_H

#include "features/shares/shares.h"

int exits_install(struct shares *shares, struct error *error);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* jfrprof.Latency. The libraries and the kernel have applied the threshold already. */
#ifndef JFRPROF_FEATURES_SCOPES_H
#define JFRPROF_FEATURES_SCOPES_H

#include "features/shares/shares.h"

int scopes_install(struct shares *shares, struct error *error);

#endif

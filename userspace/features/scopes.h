/* SPDX-License-Identifier: GPL-2.0-or-later */
/* jfrprof.Latency. The libraries and the kernel have applied the threshold already. */
#ifndef JFRPROF_FEATURES_SCOPES_H
#define JFRPROF_FEATURES_SCOPES_H

#include "recorder/feature.h"

int scopes_install(struct recorder *recorder, struct error *error);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says in every chunk where the recording came from: host, kernel, command line and limits. */
#ifndef JFRPROF_FEATURES_PROVENANCE_H
#define JFRPROF_FEATURES_PROVENANCE_H

#include "recorder/feature.h"

int provenance_install(struct recorder *recorder, struct error *error);

#endif

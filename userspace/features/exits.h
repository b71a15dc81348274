/* SPDX-License-Identifier: GPL-2.0-or-later */
/* jfrprof.ProcessExit and jfrprof.FatalSignal. */
#ifndef JFRPROF_FEATURES_EXITS_H
#define JFRPROF_FEATURES_EXITS_H

#include "recorder/recorder.h"

int exits_install(struct recorder *recorder, struct error *error);

#endif

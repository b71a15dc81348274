/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that say what a target was doing when it died or hung. */
#ifndef JFRPROF_FEATURES_INCIDENTS_INCIDENTS_H
#define JFRPROF_FEATURES_INCIDENTS_INCIDENTS_H

#include "features/shares/shares.h"

/* jfrprof.FatalSignal and jfrprof.HandledFault. It goes before jfrprof.ProcessExit's feature. */
int signal_events_install(struct shares *shares, struct error *error);
/* jfrprof.ThreadStack: every thread, in each dump and as its process dies. */
int thread_stacks_install(struct recorder *recorder, struct error *error);
/* jfrprof.Deadlock: the cycles that stand at a dump or at the end. */
int deadlocks_install(struct recorder *recorder, struct error *error);

#endif

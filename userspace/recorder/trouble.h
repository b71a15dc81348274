/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What both the events and the triggers need to know of a target in trouble. */
#ifndef JFRPROF_RECORDER_TROUBLE_H
#define JFRPROF_RECORDER_TROUBLE_H

#include "recorder/feature.h"
#include "recorder/waiters.h"

/* As of this moment, and valid until the next call. Empty if the source cannot list them. */
const struct waiters *recorder_scan_waiters(struct recorder *recorder);

/*
 * For a PROCESS_EXIT record: whether the process failed, and either is one that was asked for by
 * name, or has taken a crash's signal. A shell's children fail all the time, and do not count.
 */
bool recorder_exit_is_failure(const struct recorder *recorder, const struct event *event);

#endif

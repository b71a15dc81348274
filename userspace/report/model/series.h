/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A series is one thread's short waits at one stack, taken as one wait that is as long as all. */
#ifndef JFRPROF_REPORT_MODEL_SERIES_H
#define JFRPROF_REPORT_MODEL_SERIES_H

#include "report/model/history.h"

#define MOST_SERIES 3

/*
 * Finds the longest series of waits for locks, I/O or a quota that reach @least_ns, each at another
 * stack. A series begins with its first sample, and is otherwise described as its longest one.
 * Returns how many it put in @series, or -ENOMEM.
 */
int find_series(const struct history *history, int64_t least_ns, struct wait series[MOST_SERIES]);

static inline bool wait_is_of_series(const struct wait *wait, const struct wait *series)
{
	return wait->sort == SORT_SHORT && wait->is_wanted && !wait->is_remainder &&
	       wait->tid == series->tid && wait->stack == series->stack &&
	       wait->kind == series->kind && wait_length(wait) > 0;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The targets' CPU time and resident size, from /proc. */
#ifndef JFRPROF_SOURCE_PERF_LOADS_H
#define JFRPROF_SOURCE_PERF_LOADS_H

#include "source/perf/tasks.h"

/* As measure() of a source. */
int perf_measure_loads(struct tasks *tasks, struct jfrprof_measure *request);

#endif

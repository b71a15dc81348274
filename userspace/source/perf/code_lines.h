/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the code that a walk through generated code can need, from the living process. */
#ifndef JFRPROF_SOURCE_PERF_CODE_LINES_H
#define JFRPROF_SOURCE_PERF_CODE_LINES_H

#include "source/perf/regions.h"

#define MAX_CODE_LINES 1024
#define MAX_CODE_COPY_BYTES \
	(sizeof(struct jfrprof_code_copy) + MAX_CODE_LINES * sizeof(struct jfrprof_code_line))

/* Appends a struct jfrprof_code_copy to @pending, if it can. Returns its size. */
size_t code_lines_append(struct errands *errands, pid_t pid, pid_t tid,
			 const struct regions *regions, struct jfrprof_pending *pending);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stretches of time that a report covers. Totals are clipped to them. */
#ifndef JFRPROF_REPORT_LOAD_COVERAGE_H
#define JFRPROF_REPORT_LOAD_COVERAGE_H

#include "base/buffer.h"

struct stretch_of_time {
	int64_t from_ns, to_ns;
};

/* Zeroed, it is empty. */
struct covered_time {
	ARRAY(struct stretch_of_time) stretches; /* once settled, in order and apart */
};

/* Returns 0 or -ENOMEM. */
int covered_time_add(struct covered_time *covered, int64_t from_ns, int64_t to_ns);
/* Joins the stretches, and cuts them to a range. */
void covered_time_settle(struct covered_time *covered, int64_t from_ns, int64_t to_ns);
void covered_time_free(struct covered_time *covered);

/* Moves @part, which starts as { @from_ns, @from_ns }, to the next covered part before @to_ns. */
bool covered_time_next(const struct covered_time *covered, struct stretch_of_time *part,
		       int64_t to_ns);

#endif

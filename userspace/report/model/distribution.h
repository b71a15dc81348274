/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Percentiles of any number of durations, in bounded memory. */
#ifndef JFRPROF_REPORT_MODEL_DISTRIBUTION_H
#define JFRPROF_REPORT_MODEL_DISTRIBUTION_H

#include "base/buffer.h"

/* Up to this many values, percentiles are exact. Beyond, they are within 0.4%. */
#define DISTRIBUTION_EXACT_VALUES 8192

struct counted_value {
	uint64_t value, count;
};

/* Zeroed, it is empty. */
struct distribution {
	uint64_t count, max;
	ARRAY(struct counted_value) values;
	uint64_t *histogram; /* takes over from @values */
};

/* Adds @value @count times. Returns 0 or -ENOMEM. */
int distribution_add(struct distribution *distribution, uint64_t value, uint64_t count);

/* The smallest value that @percent (1 to 100) of all values do not exceed. There must be one. */
uint64_t distribution_percentile(struct distribution *distribution, unsigned int percent);

void distribution_free(struct distribution *distribution);

#endif

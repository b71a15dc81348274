/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rule by which --max-overhead stretches the CPU period. */
#ifndef JFRPROF_FEATURES_OVERHEAD_H
#define JFRPROF_FEATURES_OVERHEAD_H

#include <stdint.h>

/* Running totals. */
struct overhead_reading {
	uint64_t wall_ns;
	uint64_t target_cpu_ns;
	uint64_t cost_ns;
};

/*
 * The cost between two readings, as a fraction of the targets' CPU time. Targets that use less
 * than one CPU are counted as using one: a fixed cost of microseconds is no burden on them.
 */
double overhead_between(const struct overhead_reading *earlier,
			const struct overhead_reading *later);

/*
 * The factor, from 1 to @max_stretch, to multiply the wanted period by, given the @overhead that
 * was measured at @stretch. It is a whole number so that a sample stands for whole periods.
 */
unsigned int overhead_next_stretch(unsigned int stretch, double overhead, double budget,
				   unsigned int max_stretch);

#endif

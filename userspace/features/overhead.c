// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/overhead.h"

#include "base/macros.h"

/* Shares of the budget. The gap between them keeps noise from moving the period to and fro. */
#define AIM 0.75
#define SHORTEN_BELOW 0.5

double overhead_between(const struct overhead_reading *earlier,
			const struct overhead_reading *later)
{
	uint64_t base_ns = MAX(later->wall_ns - earlier->wall_ns,
			       later->target_cpu_ns - earlier->target_cpu_ns);

	return base_ns ? (double)(later->cost_ns - earlier->cost_ns) / base_ns : 0;
}

unsigned int overhead_next_stretch(unsigned int stretch, double overhead, double budget,
				   unsigned int max_stretch)
{
	double needed = stretch * overhead / (AIM * budget);

	if (overhead <= budget && overhead >= SHORTEN_BELOW * budget)
		return MIN(stretch, max_stretch);
	return needed >= max_stretch ? max_stretch : (unsigned int)needed + 1;
}

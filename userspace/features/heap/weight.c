// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/weight.h"

#include "base/macros.h"

/* From here on a miss is less likely than one in 2^64. */
#define CERTAIN_RATIO 45

/*
 * 1 - exp(-x), by a series for a small part of x and then by doubling. Calling expm1() would load
 * libm, which adds some 300 KiB to the recorder's resident size.
 */
static double hit_chance(double x)
{
	unsigned int halvings = 0;
	double chance;

	for (; x > 1.0 / 1024; x /= 2)
		halvings++;
	chance = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5))));
	for (; halvings; halvings--)
		chance *= 2 - chance;
	return chance;
}

uint64_t sample_weight(uint64_t size, uint64_t interval)
{
	double weight = size;

	if (size && size / CERTAIN_RATIO < interval)
		weight /= hit_chance((double)size / interval);
	return MIN(weight + 0.5, MAX_SAMPLE_WEIGHT);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/distribution.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

/* Each power of two is cut into 128 bins. */
#define PRECISION_BITS 7
#define BINS ((64 - PRECISION_BITS + 1) << PRECISION_BITS)

static size_t bin_of(uint64_t value)
{
	int shift = MAX(63 - __builtin_clzll(value | 1) - PRECISION_BITS, 0);

	return ((size_t)shift << PRECISION_BITS) + (value >> shift);
}

static uint64_t middle_of(size_t bin)
{
	int shift = MAX((int)(bin >> PRECISION_BITS) - 1, 0);
	uint64_t lowest = (uint64_t)(bin - ((size_t)shift << PRECISION_BITS)) << shift;

	return lowest + (UINT64_C(1) << shift) / 2;
}

static int switch_to_histogram(struct distribution *distribution)
{
	distribution->histogram = mem_calloc(MEM_REPORT, BINS, sizeof(*distribution->histogram));
	if (!distribution->histogram)
		return -ENOMEM;
	for (size_t i = 0; i < distribution->values.count; i++)
		distribution->histogram[bin_of(distribution->values.items[i].value)] +=
			distribution->values.items[i].count;
	array_free(&distribution->values, MEM_REPORT);
	return 0;
}

int distribution_add(struct distribution *distribution, uint64_t value, uint64_t count)
{
	if (distribution->values.count == DISTRIBUTION_EXACT_VALUES &&
	    switch_to_histogram(distribution))
		return -ENOMEM;
	if (distribution->histogram) {
		distribution->histogram[bin_of(value)] += count;
	} else {
		struct counted_value *slot = array_push(&distribution->values, MEM_REPORT);

		if (!slot)
			return -ENOMEM;
		*slot = (struct counted_value){ value, count };
	}
	distribution->count += count;
	distribution->max = MAX(distribution->max, value);
	return 0;
}

static int compare_values(const void *left, const void *right)
{
	uint64_t a = ((const struct counted_value *)left)->value;
	uint64_t b = ((const struct counted_value *)right)->value;

	return (a > b) - (a < b);
}

uint64_t distribution_percentile(struct distribution *distribution, unsigned int percent)
{
	uint64_t rank = (distribution->count * percent + 99) / 100;
	size_t bin = 0;

	if (!distribution->histogram) {
		struct counted_value *each = distribution->values.items;

		qsort(each, distribution->values.count, sizeof(*each), compare_values);
		while (rank > each->count)
			rank -= each++->count;
		return each->value;
	}
	while (rank > distribution->histogram[bin])
		rank -= distribution->histogram[bin++];
	return MIN(middle_of(bin), distribution->max);
}

void distribution_free(struct distribution *distribution)
{
	array_free(&distribution->values, MEM_REPORT);
	mem_free(MEM_REPORT, distribution->histogram);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/weight.h"

#include "base/chance.h"
#include "base/macros.h"

uint64_t sample_weight(uint64_t size, uint64_t interval)
{
	double weight = size;

	if (size && interval)
		weight /= chance_of_a_hit(weight / interval);
	return MIN(weight + 0.5, MAX_SAMPLE_WEIGHT);
}

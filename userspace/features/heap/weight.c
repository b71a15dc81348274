// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/weight.h"

#include <math.h>

#include "base/macros.h"

uint64_t sample_weight(uint64_t size, uint64_t interval)
{
	double weight = size;

	if (size && interval)
		weight /= -expm1(-weight / interval);
	return MIN(weight + 0.5, MAX_SAMPLE_WEIGHT);
}

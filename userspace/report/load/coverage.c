// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/coverage.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

/* Chunks of one recording that are further apart have had some taken out, or a clock set. */
#define LEAST_GAP_NS ((int64_t)NSEC_PER_SEC)

int covered_time_add(struct covered_time *covered, int64_t from_ns, int64_t to_ns)
{
	struct stretch_of_time *stretch = array_push(&covered->stretches, MEM_REPORT);

	if (!stretch)
		return -ENOMEM;
	*stretch = (struct stretch_of_time){ from_ns, to_ns };
	return 0;
}

static int by_start(const void *left, const void *right)
{
	const struct stretch_of_time *a = left, *b = right;

	return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

void covered_time_settle(struct covered_time *covered, int64_t from_ns, int64_t to_ns)
{
	struct stretch_of_time *stretches = covered->stretches.items;
	size_t kept = 0;

	if (covered->stretches.count)
		qsort(stretches, covered->stretches.count, sizeof(*stretches), by_start);
	for (size_t i = 0; i < covered->stretches.count; i++) {
		struct stretch_of_time cut = { MAX(stretches[i].from_ns, from_ns),
					       MIN(stretches[i].to_ns, to_ns) };

		if (cut.from_ns >= cut.to_ns)
			continue;
		if (kept && cut.from_ns - stretches[kept - 1].to_ns < LEAST_GAP_NS)
			stretches[kept - 1].to_ns = MAX(stretches[kept - 1].to_ns, cut.to_ns);
		else
			stretches[kept++] = cut;
	}
	covered->stretches.count = kept;
}

void covered_time_free(struct covered_time *covered)
{
	array_free(&covered->stretches, MEM_REPORT);
}

bool covered_time_next(const struct covered_time *covered, struct stretch_of_time *part,
		       int64_t to_ns)
{
	const struct stretch_of_time *stretches = covered->stretches.items;
	size_t low = 0, high = covered->stretches.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (stretches[middle].to_ns <= part->to_ns)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == covered->stretches.count)
		return false;
	*part = (struct stretch_of_time){ MAX(stretches[low].from_ns, part->to_ns),
					  MIN(stretches[low].to_ns, to_ns) };
	return part->from_ns < part->to_ns;
}

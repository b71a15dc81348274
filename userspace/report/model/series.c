// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/series.h"

#include <errno.h>

#include "base/macros.h"

/* Keeps the sums of a forged file within 64 bits. */
#define LONGEST_NS (INT64_C(1) << 61)

/* Every thread on a busy machine has many short waits for a CPU, which say nothing of it. */
static bool can_begin_series(const struct wait *wait)
{
	return (wait->kind == WAIT_LOCK || wait->kind == WAIT_IO || wait->kind == WAIT_QUOTA) &&
	       wait_is_of_series(wait, wait);
}

/* @sums maps a hash of a thread, stack and kind to their time. */
static struct map_slot *sum_of(struct map *sums, const struct wait *wait)
{
	return map_insert(
		sums, hash_combine(hash_u64((uint64_t)wait->tid << 32 | wait->stack), wait->kind));
}

static bool has_stack(const struct wait *series, int count, uint32_t stack)
{
	while (count--)
		if (series[count].stack == stack)
			return true;
	return false;
}

static struct wait describe(const struct history *history, const struct wait *first,
			    int64_t total_ns)
{
	struct wait_range waits = history_waits(history, first->tid, INT64_MIN, INT64_MAX);
	struct wait series = *first;

	for (const struct wait *wait = waits.first; wait != waits.end; wait++)
		if (wait_is_of_series(wait, first) && wait_length(wait) > wait_length(&series))
			series = *wait;
	series.sort = SORT_SERIES;
	series.start_ns = MIN(first->start_ns, LONGEST_NS);
	series.end_ns = series.start_ns + total_ns;
	series.is_signalled = false;
	return series;
}

int find_series(const struct history *history, int64_t least_ns, struct wait series[MOST_SERIES])
{
	const struct wait_list *waits = &history->waits;
	struct map sums = MAP_INIT(MEM_REPORT);
	int count;

	for (size_t i = 0; i < waits->count; i++) {
		struct map_slot *sum;

		if (!can_begin_series(&waits->items[i]))
			continue;
		sum = sum_of(&sums, &waits->items[i]);
		if (!sum) {
			map_free(&sums);
			return -ENOMEM;
		}
		sum->value = MIN((int64_t)sum->value + waits->items[i].merged_ns, LONGEST_NS);
	}
	for (count = 0; count < MOST_SERIES; count++) {
		const struct wait *best = NULL;
		int64_t best_ns = least_ns - 1;

		for (size_t i = 0; i < waits->count; i++) {
			const struct wait *wait = &waits->items[i];
			const struct map_slot *sum =
				can_begin_series(wait) ? sum_of(&sums, wait) : NULL;

			if (sum && (int64_t)sum->value > best_ns &&
			    !has_stack(series, count, wait->stack)) {
				best = wait;
				best_ns = sum->value;
			}
		}
		if (!best)
			break;
		series[count] = describe(history, best, best_ns);
	}
	map_free(&sums);
	return count;
}

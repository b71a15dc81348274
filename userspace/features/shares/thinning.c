// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/shares/thinning.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"

#define FEWEST_GREATEST 8
/* Groups keep getting finer up to the top five-hundredth, for the sake of the 99th percentile. */
#define FINEST_TAIL 500

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_falling_size(const void *left, const void *right)
{
	const struct weighted_event *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(b->size, a->size) ?: COMPARE(a->label, b->label);
}

static int by_label(const void *left, const void *right)
{
	const struct weighted_event *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->label, b->label) ?: COMPARE(b->size, a->size);
}

static double tail_part(double count, double count_above, double all)
{
	return count / (count_above + count + all / FINEST_TAIL);
}

/* Shares out an importance of 1: a quarter by count, a quarter by total, half by rank from the top. */
static void rate_importance(struct weighted_event **events, size_t count)
{
	double all = 0, total = 0, tail = 0, above = 0;

	for (size_t i = 0; i < count; i++) {
		all += events[i]->count;
		total += events[i]->total;
	}
	for (size_t i = 0; i < count; above += events[i++]->count) {
		events[i]->importance = tail_part(events[i]->count, above, all);
		tail += events[i]->importance;
	}
	for (size_t i = 0; i < count; i++) {
		struct weighted_event *event = events[i];
		double by_count = event->count / all;

		/* Where all sizes are equal, no rank is finer than another. */
		if (events[0]->size == events[count - 1]->size)
			event->importance = by_count;
		else
			event->importance =
				(by_count + event->total / total + 2 * event->importance / tail) /
				4;
	}
}

/* Sorts by label, and returns their number. */
static size_t count_labels(struct weighted_event **events, size_t count)
{
	size_t nr_labels = 1;

	qsort(events, count, sizeof(*events), by_label);
	for (size_t i = 1; i < count; i++)
		nr_labels += events[i]->label != events[i - 1]->label;
	return nr_labels;
}

static void pool_one_offs(struct weighted_event **events, size_t count)
{
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && events[end]->label == events[first]->label;)
			end++;
		if (end == first + 1 && !events[first]->label_recurred)
			events[first]->label = ONE_OFF_LABEL;
	}
}

/* Sorts by label and returns their number, or with over @most sorts by size and returns 0. */
static size_t separate_labels(struct weighted_event **events, size_t count, size_t most)
{
	size_t nr_labels = count_labels(events, count);

	if (nr_labels > most) {
		pool_one_offs(events, count);
		nr_labels = count_labels(events, count);
	}
	if (nr_labels <= most)
		return nr_labels;
	qsort(events, count, sizeof(*events), by_falling_size);
	return 0;
}

/* Returns whichever of the two now stands for both. */
static struct weighted_event *merge(struct weighted_event *a, struct weighted_event *b,
				    enum thinning_chance chance, uint64_t *random_state)
{
	uint64_t for_a = chance == CHANCE_BY_COUNT ? a->count : a->total;
	uint64_t for_b = chance == CHANCE_BY_COUNT ? b->count : b->total;
	bool keeps_a = hash_random_below(random_state, for_a + for_b) < for_a;
	struct weighted_event *heir = keeps_a ? a : b, *merged = keeps_a ? b : a;

	heir->count += merged->count;
	heir->total += merged->total;
	heir->label_recurred |= heir->label == merged->label;
	heir->importance += merged->importance;
	weighted_event_free(merged);
	return heir;
}

static size_t merge_into_groups(struct weighted_event **events, size_t count, size_t nr_groups,
				enum thinning_chance chance, uint64_t *random_state)
{
	size_t nr_labels, kept = 1;
	double quota;

	rate_importance(events, count);
	nr_labels = separate_labels(events, count, nr_groups * 3 / 4);
	/* Each label ends with a group that is not full. */
	quota = 1.0 / (double)(nr_groups - nr_labels);
	for (size_t i = 1; i < count; i++) {
		struct weighted_event *group = events[kept - 1], *event = events[i];

		if (group->importance >= quota || event->importance >= quota ||
		    (nr_labels && event->label != group->label))
			events[kept++] = event;
		else
			events[kept - 1] = merge(group, event, chance, random_state);
	}
	return kept;
}

size_t thin_events(struct weighted_event **events, size_t count, size_t target,
		   enum thinning_chance chance, uint64_t *random_state)
{
	size_t greatest = MIN(MAX(FEWEST_GREATEST, target / 8), target / 2);

	if (count <= target)
		return count;
	qsort(events, count, sizeof(*events), by_falling_size);
	while (greatest && events[greatest - 1]->size == events[count - 1]->size)
		greatest--;
	return greatest + merge_into_groups(events + greatest, count - greatest, target - greatest,
					    chance, random_state);
}

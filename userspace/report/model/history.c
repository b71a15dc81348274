// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/history.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

#define MOST_WAITS ((size_t)1 << 17)
#define MOST_SAMPLES ((size_t)1 << 19)
#define DETAILED_FACTOR 8
/* Of the limit, for each of: the waits that a report may list, and the others. */
#define KEPT_PART 8

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void history_init(struct history *history)
{
	*history = (struct history){ .titles = MAP_INIT(MEM_REPORT), .random_state = 1 };
}

void history_free(struct history *history)
{
	array_free(&history->waits, MEM_REPORT);
	array_free(&history->scopes, MEM_REPORT);
	array_free(&history->samples, MEM_REPORT);
	map_free(&history->titles);
}

static size_t limit(const struct history *history, size_t usual)
{
	return history->is_detailed ? DETAILED_FACTOR * usual : usual;
}

int history_add(struct history *history, const struct wait *wait)
{
	struct wait_list *list = wait->sort == SORT_SCOPE ? &history->scopes : &history->waits;
	struct wait *place = array_push(list, MEM_REPORT);

	if (!place)
		return -ENOMEM;
	*place = *wait;
	return 0;
}

static void halve_samples(struct history *history)
{
	size_t kept = 0;

	for (size_t i = 0; i < history->samples.count; i += 2) {
		struct cpu_sample sample =
			history->samples.items[i + hash_random_below(&history->random_state, 2)];

		sample.weight_ns *= 2;
		history->samples.items[kept++] = sample;
	}
	history->samples.count = kept;
	history->sample_halvings++;
}

int history_add_sample(struct history *history, struct cpu_sample sample)
{
	struct cpu_sample *place;
	uint64_t stride;

	if (history->samples.count == limit(history, MOST_SAMPLES))
		halve_samples(history);
	stride = (uint64_t)1 << history->sample_halvings;
	if (stride > 1 && hash_random_below(&history->random_state, stride))
		return 0;
	place = array_push(&history->samples, MEM_REPORT);
	if (!place)
		return -ENOMEM;
	*place = sample;
	place->weight_ns *= stride;
	return 0;
}

bool history_is_full(const struct history *history)
{
	return history->waits.count + history->scopes.count >= limit(history, MOST_WAITS);
}

static bool may_be_listed(const struct wait *wait)
{
	return wait->is_wanted && !wait->is_remainder && !wait_is_idle(wait);
}

static int by_worth(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	return ORDER(may_be_listed(b), may_be_listed(a)) ?: ORDER(wait_length(b), wait_length(a));
}

static void keep_longest(struct wait_list *list, size_t most)
{
	size_t seen[2] = { 0 }, kept = 0;

	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), by_worth);
	for (size_t i = 0; i < list->count; i++)
		if (seen[may_be_listed(&list->items[i])]++ < most)
			list->items[kept++] = list->items[i];
	list->count = kept;
}

void history_forget_shortest(struct history *history)
{
	keep_longest(&history->waits, limit(history, MOST_WAITS) / KEPT_PART);
	keep_longest(&history->scopes, limit(history, MOST_WAITS) / KEPT_PART / 2);
	history->has_forgotten = true;
}

/* One thread's waits do not overlap, so their ends are in the order of their starts. */
static int by_thread_and_start(const void *left, const void *right)
{
	const struct wait *a = left, *b = right;

	if (a->is_remainder != b->is_remainder)
		return ORDER(a->is_remainder, b->is_remainder);
	if (a->tid != b->tid)
		return ORDER(a->tid, b->tid);
	return ORDER(a->start_ns, b->start_ns) ?: ORDER(b->end_ns, a->end_ns);
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct cpu_sample *a = left, *b = right;

	return ORDER(a->tid, b->tid) ?: ORDER(a->time_ns, b->time_ns);
}

void history_sort(struct history *history)
{
	if (history->waits.count)
		qsort(history->waits.items, history->waits.count, sizeof(struct wait),
		      by_thread_and_start);
	if (history->scopes.count)
		qsort(history->scopes.items, history->scopes.count, sizeof(struct wait),
		      by_thread_and_start);
	if (history->samples.count && (history->waits.count || history->is_detailed))
		qsort(history->samples.items, history->samples.count, sizeof(struct cpu_sample),
		      by_thread_and_time);
}

/* The number of items that come before @key. */
static size_t count_before(const void *key, const void *items, size_t count, size_t size,
			   int (*compare)(const void *, const void *))
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (compare((const char *)items + middle * size, key) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static size_t waits_before(const struct wait_list *waits, uint32_t tid, int64_t start_ns)
{
	struct wait key = { .tid = tid, .start_ns = start_ns, .end_ns = INT64_MAX };

	return count_before(&key, waits->items, waits->count, sizeof(key), by_thread_and_start);
}

struct wait_range history_waits(const struct history *history, uint32_t tid, int64_t from_ns,
				int64_t to_ns)
{
	struct wait *items = history->waits.items;
	size_t first, end;

	if (!items || from_ns >= to_ns)
		return (struct wait_range){ 0 };
	first = waits_before(&history->waits, tid, from_ns);
	end = waits_before(&history->waits, tid, to_ns);
	if (first && items[first - 1].tid == tid && items[first - 1].end_ns > from_ns)
		first--;
	return (struct wait_range){ items + first, items + end };
}

static const struct cpu_sample *sample_from(const struct history *history, uint32_t tid,
					    int64_t time_ns)
{
	struct cpu_sample key = { .time_ns = time_ns, .tid = tid };

	return history->samples.items + count_before(&key, history->samples.items,
						     history->samples.count, sizeof(key),
						     by_thread_and_time);
}

struct sample_range history_samples(const struct history *history, uint32_t tid, int64_t from_ns,
				    int64_t to_ns)
{
	if (!history->samples.count || from_ns >= to_ns)
		return (struct sample_range){ 0 };
	return (struct sample_range){ sample_from(history, tid, from_ns),
				      sample_from(history, tid, to_ns) };
}

uint32_t history_thread(const struct history *history, uint32_t tid)
{
	struct wait_range waits = history_waits(history, tid, INT64_MIN, INT64_MAX);
	struct sample_range samples = history_samples(history, tid, INT64_MIN, INT64_MAX);

	if (!tid)
		return 0;
	if (waits.first != waits.end)
		return waits.end[-1].thread;
	return samples.first != samples.end ? samples.end[-1].thread : 0;
}

const char *history_title(const struct history *history, const struct catalog *catalog,
			  uint32_t thread)
{
	const struct map_slot *title =
		map_find(&history->titles, catalog_thread(catalog, thread)->pid);

	return catalog_string(catalog, title ? title->value : 0);
}

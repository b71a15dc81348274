// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/profile.h"

#include <errno.h>

#include "base/macros.h"

#define MAX_SLOTS 400
#define MIN_SLOTS 50
#define TIMELINE_CELLS 250000

void profile_init(struct profile *profile, struct catalog *catalog)
{
	*profile = (struct profile){
		.catalog = catalog,
		.cell_keys = INTERN_INIT(MEM_REPORT),
		.scope_times = MAP_INIT(MEM_REPORT),
	};
	for (enum view view = 0; view < STACK_VIEW_COUNT; view++)
		profile->thread_weights[view] = MAP_INIT(MEM_REPORT);
	history_init(&profile->history);
	wait_totals_init(&profile->wait_totals);
}

void profile_free(struct profile *profile)
{
	intern_free(&profile->cell_keys);
	array_free(&profile->amounts, MEM_REPORT);
	array_free(&profile->gaps.list, MEM_REPORT);
	for (enum view view = 0; view < STACK_VIEW_COUNT; view++)
		map_free(&profile->thread_weights[view]);
	map_for_each(slot, &profile->scope_times)
	{
		distribution_free(slot->pointer);
		mem_free(MEM_REPORT, slot->pointer);
	}
	map_free(&profile->scope_times);
	memory_findings_free(&profile->memory);
	incidents_free(&profile->incidents);
	history_free(&profile->history);
	wait_totals_free(&profile->wait_totals);
}

/* Slots last 1, 2 or 5 times a power of ten, so that a selection's ends are round numbers. */
void profile_keep_timeline(struct profile *profile, int64_t start_ns, int64_t end_ns)
{
	int64_t length = MAX(end_ns - start_ns, 1);
	int64_t slot_ns = NSEC_PER_MSEC;

	for (int step = 0; length / slot_ns >= MAX_SLOTS; step++)
		slot_ns = step % 3 == 1 ? slot_ns / 2 * 5 : slot_ns * 2;
	profile->timeline = (struct timeline){
		.start_ns = start_ns,
		.slot_ns = slot_ns,
		.slots = (length + slot_ns - 1) / slot_ns,
	};
}

void amount_add(struct amount *sum, const struct amount *amount)
{
	sum->count += amount->count;
	sum->weight += amount->weight;
	sum->longest = MAX(sum->longest, amount->longest);
	sum->variance += amount->variance;
	sum->growth += amount->growth;
}

struct cell profile_cell(const struct profile *profile, size_t index)
{
	const struct cell_key *key = intern_key(&profile->cell_keys, index + 1);

	return (struct cell){ *key, profile->amounts.items[index] };
}

static int add_cell(struct profile *profile, const struct cell *cell)
{
	bool is_new;
	uint32_t id = intern_add(&profile->cell_keys, &cell->key, sizeof(cell->key), &is_new);

	if (!id || (is_new && !array_push(&profile->amounts, MEM_REPORT)))
		return -ENOMEM;
	amount_add(&profile->amounts.items[id - 1], &cell->amount);
	return 0;
}

/* Trades the timeline's resolution for memory, and for the size of the page. */
static int double_slot_length(struct profile *profile)
{
	struct profile old = { .cell_keys = profile->cell_keys, .amounts = profile->amounts };
	int err = 0;

	profile->cell_keys = INTERN_INIT(MEM_REPORT);
	memset(&profile->amounts, 0, sizeof(profile->amounts));
	profile->timeline.slot_ns *= 2;
	profile->timeline.slots = (profile->timeline.slots + 1) / 2;
	for (size_t i = 0; i < profile_cell_count(&old) && !err; i++) {
		struct cell cell = profile_cell(&old, i);

		cell.key.slot /= 2;
		err = add_cell(profile, &cell);
	}
	profile_free(&old);
	return err;
}

static uint16_t slot_at(const struct timeline *timeline, int64_t time_ns)
{
	int64_t slot = MAX(time_ns - timeline->start_ns, 0) / timeline->slot_ns;

	return MIN(slot, timeline->slots - 1);
}

/* The first slot gets the count, and each gets its share of the weight. */
static int spread(struct profile *profile, struct cell cell, int64_t start_ns, int64_t end_ns)
{
	const struct timeline *timeline = &profile->timeline;
	uint16_t last = slot_at(timeline, end_ns);
	uint64_t weight = cell.amount.weight, given = 0;
	int err = 0;

	for (cell.key.slot = slot_at(timeline, start_ns); cell.key.slot <= last && !err;
	     cell.key.slot++) {
		int64_t slot_end = timeline->start_ns + (cell.key.slot + 1) * timeline->slot_ns;
		uint64_t due = weight;

		if (cell.key.slot < last)
			due = (__uint128_t)weight * (slot_end - start_ns) / (end_ns - start_ns);
		cell.amount.weight = due - given;
		given = due;
		err = add_cell(profile, &cell);
		cell.amount = (struct amount){ 0 };
	}
	return err;
}

int profile_add(struct profile *profile, struct cell event, int64_t start_ns, int64_t end_ns)
{
	const struct timeline *timeline = &profile->timeline;
	enum view view = event.key.view;
	struct map_slot *by_thread = map_insert(&profile->thread_weights[view], event.key.thread);

	if (!by_thread || profile->catalog->failed)
		return -ENOMEM;
	by_thread->value += event.amount.weight;
	amount_add(&profile->totals[view], &event.amount);
	if (!profile->keeps_threads && (view == VIEW_CPU || view == VIEW_ALLOC))
		event.key.thread = 0;
	if (!timeline->slot_ns)
		return add_cell(profile, &event);
	if (profile_cell_count(profile) >= TIMELINE_CELLS && timeline->slots >= 2 * MIN_SLOTS &&
	    double_slot_length(profile))
		return -ENOMEM;
	return spread(profile, event, start_ns, end_ns);
}

int profile_add_scope_time(struct profile *profile, uint32_t name, uint64_t duration_ns,
			   uint64_t count)
{
	struct distribution *durations = profile_scope_times(profile, name);

	if (!durations) {
		durations = mem_calloc(MEM_REPORT, 1, sizeof(*durations));
		if (!durations || map_put(&profile->scope_times, name, durations)) {
			mem_free(MEM_REPORT, durations);
			return -ENOMEM;
		}
	}
	return distribution_add(durations, duration_ns, count);
}

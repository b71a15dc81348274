// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds waits and scopes to the profile, clipped to the time that it covers. */
#include <errno.h>

#include "report/load/loader.h"
#include "report/model/idle.h"

/* A scope that is shorter holds no stall, and few samples of short waits. */
#define LEAST_TELLING_SCOPE_NS ((int64_t)NSEC_PER_MSEC)
/* Bounds the work for one event in an input that is made of gaps. */
#define MOST_PARTS 64

/* An event on its way into the cells of up to two views. */
struct entry {
	struct cell cells[2];
	size_t nr_cells;
	struct wait_sum sum;
	uint64_t count; /* goes with the first part */
	bool is_merged;
};

static uint64_t scaled(uint64_t amount, uint64_t part, uint64_t whole)
{
	return whole ? (__uint128_t)amount * part / whole : amount;
}

static int add_part(struct profile_loader *loader, struct entry *entry, struct stretch_of_time part,
		    uint64_t ns, uint64_t runnable_ns)
{
	int err = 0;

	for (size_t i = 0; i < entry->nr_cells && !err; i++) {
		struct cell *cell = &entry->cells[i];

		cell->amount = (struct amount){ .count = entry->count,
						.weight = ns,
						.longest = entry->sum.longest_ns,
						.runnable = runnable_ns };
		/* An estimate from one sample is as uncertain as it is large. */
		cell->amount.variance = entry->is_merged ? (double)ns * ns : 0;
		err = (entry->is_merged ? profile_add_many : profile_add)(loader->profile, *cell,
									  part.from_ns, part.to_ns);
	}
	entry->sum.count += entry->count;
	entry->sum.ns += ns;
	entry->sum.runnable_ns += runnable_ns;
	entry->count = 0;
	return err;
}

/* A stall's runnable part is its end. */
static int add_own_time(struct profile_loader *loader, const struct wait *wait, struct entry *entry)
{
	struct stretch_of_time part = { wait->start_ns, wait->start_ns };
	int err = 0;

	entry->count = !wait->is_head;
	if (!wait_length(wait))
		return add_part(loader, entry, part, 0, 0);
	for (int i = 0;
	     i < MOST_PARTS && !err && covered_time_next(&loader->covered, &part, wait->end_ns);
	     i++)
		err = add_part(loader, entry, part, part.to_ns - part.from_ns,
			       time_in_common(wait_woken_at(wait), wait->end_ns, part.from_ns,
					      part.to_ns));
	return err;
}

static int add_merged_time(struct profile_loader *loader, const struct wait *wait,
			   struct entry *entry)
{
	struct stretch_of_time part = { wait->merged_from_ns, wait->merged_from_ns };
	uint64_t span_ns = wait->merged_to_ns - wait->merged_from_ns;
	int err = 0;

	entry->count = wait->merged_count;
	entry->is_merged = true;
	if (!span_ns)
		return add_part(loader, entry, part, wait->merged_ns, 0);
	for (int i = 0; i < MOST_PARTS && !err &&
			covered_time_next(&loader->covered, &part, wait->merged_to_ns);
	     i++) {
		uint64_t from = part.from_ns - wait->merged_from_ns;
		uint64_t to = part.to_ns - wait->merged_from_ns;
		uint64_t ns = even_part(wait->merged_ns, from, to, span_ns);

		entry->count = even_part(wait->merged_count, from, to, span_ns);
		err = add_part(
			loader, entry, part, ns,
			wait->runnable_ns ? scaled(ns, wait->runnable_ns, wait_length(wait)) : 0);
	}
	return err;
}

static void add_cell(struct entry *entry, const struct wait *wait, enum view view, uint32_t label)
{
	entry->cells[entry->nr_cells++].key = (struct cell_key){
		.view = view,
		.stack = wait->stack,
		.thread = wait->thread,
		.label = label,
	};
}

static int count_wait(struct profile_loader *loader, const struct wait *wait)
{
	struct entry entry = { .sum.longest_ns = wait->is_remainder ? 0 : wait_length(wait) };
	struct profile *profile = loader->profile;
	uint32_t site =
		wait->sort == SORT_SCOPE ? 0 : wait_totals_site(&profile->wait_totals, wait);
	int err = site || wait->sort == SORT_SCOPE ? event_log_add_wait(&profile->log, wait) :
						     -ENOMEM;

	if (wait->sort == SORT_SCOPE)
		add_cell(&entry, wait, VIEW_LATENCY, wait->label);
	if (wait->sort == SORT_STALL) {
		add_cell(&entry, wait, VIEW_STALLS, wait->state);
		entry.cells[0].key.waker = catalog_thread(loader->catalog, wait->waker)->name;
		entry.cells[0].key.open = wait->is_ongoing;
	}
	if (wait->sort != SORT_SCOPE && load_fills_wall(loader))
		add_cell(&entry, wait, VIEW_WALL, wait->label);
	if (profile->timeline.slot_ns)
		entry.cells[0].key.site = entry.cells[1].key.site = site;
	if (!err && wait->sort != SORT_SHORT)
		err = add_own_time(loader, wait, &entry);
	if (!err && (wait->merged_ns || wait->merged_count))
		err = add_merged_time(loader, wait, &entry);
	if (site)
		wait_totals_add(&profile->wait_totals, site, &entry.sum);
	return err;
}

static void find_waker_stack(struct profile_loader *loader, struct wait *wait)
{
	const struct map_slot *wakeup = map_find(
		&loader->wakeups, load_wakeup_key(loader, wait->waker, wait_woken_at(wait)));

	if (wakeup && !wait->is_remainder)
		wait->waker_stack = wakeup->value;
}

/* A holder that was gone as its process died is known by its id alone. */
static void name_holder(struct profile_loader *loader, struct wait *wait)
{
	const struct catalog_thread *holder = catalog_thread(loader->catalog, wait->holder);

	if (wait->holder && !holder->name)
		wait->holder = history_thread(&loader->profile->history, holder->tid);
}

int count_held_waits(struct profile_loader *loader)
{
	struct history *history = &loader->profile->history;
	int err;

	history_sort(history);
	for (size_t i = 0; i < history->waits.count; i++) {
		find_waker_stack(loader, &history->waits.items[i]);
		name_holder(loader, &history->waits.items[i]);
	}
	map_free(&loader->wakeups);
	err = judge_idleness(history, loader->catalog, facts_of(loader)->recorded_ns);
	for (size_t i = 0; i < history->waits.count && !err; i++) {
		struct wait *wait = &history->waits.items[i];

		if (wait->is_wanted && !wait->is_counted)
			err = count_wait(loader, wait);
		wait->is_counted = true;
	}
	return err;
}

int hold_wait(struct profile_loader *loader, const struct wait *wait)
{
	struct history *history = &loader->profile->history;
	int err = 0;

	if (wait->sort == SORT_SCOPE) {
		err = wait->is_wanted ? count_wait(loader, wait) : 0;
		if (!history->is_detailed && (!facts_of(loader)->enabled[VIEW_STALLS] ||
					      wait_length(wait) < LEAST_TELLING_SCOPE_NS))
			return err;
	}
	if (!err && history_is_full(history)) {
		err = count_held_waits(loader);
		history_forget_shortest(history);
	}
	return err ?: history_add(history, wait);
}

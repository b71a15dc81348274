// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/live_history.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void free_batch(struct live_batch *batch)
{
	array_free(&batch->entries, MEM_REPORT);
	array_free(&batch->processes, MEM_REPORT);
	*batch = (struct live_batch){ 0 };
}

static void swap_batches(struct live_batch *a, struct live_batch *b)
{
	struct live_batch kept = *a;

	*a = *b;
	*b = kept;
}

struct live_history *live_history_get(struct profile_loader *loader)
{
	struct map_slot *slot = map_insert(&loader->live_histories, loader->recording.key);
	struct live_history *history = slot ? slot->pointer : NULL;

	if (slot && !history) {
		history = slot->pointer = mem_calloc(MEM_REPORT, 1, sizeof(*history));
		if (history)
			*history = (struct live_history){ .start_ns = loader->recording.start_ns,
							  .clock = loader->chunk.tick_origin_ns,
							  .first_chunk = facts_of(loader)->chunks,
							  .host = facts_of(loader)->host };
	}
	loader->catalog->failed |= !history;
	return history;
}

/* Once the clock has been set back, the order in the input counts. */
static bool is_later(const struct profile_loader *loader, const struct live_batch *a,
		     const struct live_batch *b)
{
	if (!b->chunk ||
	    (b->chunk < loader->clock_set_back_at && a->chunk >= loader->clock_set_back_at))
		return true;
	return a->time_ns > b->time_ns &&
	       !(a->chunk < loader->clock_set_back_at && b->chunk >= loader->clock_set_back_at);
}

static int64_t run_start(const struct live_history *history, const struct facts *facts)
{
	return MAX(history->start_ns, facts->start_ns);
}

/* Growth is measured from the first dump, or else from the report nearest the middle of the run. */
static bool is_better_base(const struct profile_loader *loader, const struct live_history *history,
			   const struct live_batch *batch)
{
	const struct facts *facts = &loader->profile->facts;
	const struct live_batch *base = &history->base;
	int64_t middle_ns = run_start(history, facts) / 2 + facts->end_ns / 2;

	if (!base->chunk || batch->is_periodic != base->is_periodic)
		return !base->chunk || base->is_periodic;
	if (batch->is_periodic)
		return llabs(batch->time_ns - middle_ns) < llabs(base->time_ns - middle_ns);
	return is_later(loader, base, batch);
}

static void settle_incoming(const struct profile_loader *loader, struct live_history *history)
{
	struct live_batch *batch = &history->incoming;

	if (batch->chunk && is_later(loader, batch, &history->last))
		swap_batches(batch, &history->last);
	if (batch->chunk && is_better_base(loader, history, batch))
		swap_batches(batch, &history->base);
	free_batch(batch);
}

struct live_batch *live_history_batch(struct profile_loader *loader, const struct jfr_item *event)
{
	struct live_history *history = live_history_get(loader);
	int64_t time_ns = jfr_item_time(event, "startTime");

	if (!history)
		return NULL;
	if (history->last.chunk && time_ns == history->last.time_ns)
		return &history->last;
	if (history->base.chunk && time_ns == history->base.time_ns)
		return &history->base;
	if (!history->incoming.chunk || time_ns != history->incoming.time_ns) {
		settle_incoming(loader, history);
		history->incoming.time_ns = time_ns;
		history->incoming.chunk = facts_of(loader)->chunks;
	}
	return &history->incoming;
}

/* One history while it is added to the profile. */
struct summing {
	struct profile *profile;
	const struct live_history *history;
	const struct live_batch *base; /* or NULL */
	int64_t growth_from_ns;
	uint64_t
		live_before_end; /* of the listed processes that have ended, less their leaks so far */
	bool is_filtered;   /* by more than processes, so it cannot be held against their growth */
	bool was_succeeded; /* in its repository */
	struct map taken_over; /* the pids that another recorder went on with */
	struct map listed;     /* pid -> struct process_size */
};

static bool follows(const struct profile_loader *loader, const struct live_history *later,
		    const struct live_history *earlier)
{
	if (later == earlier || !later->start_ns || !earlier->start_ns)
		return false;
	if (later->clock != earlier->clock)
		return later->host == earlier->host && earlier->last.chunk &&
		       later->start_ns >= earlier->last.time_ns;
	if (loader->clock_set_back_at)
		return later->first_chunk > earlier->first_chunk;
	return later->start_ns > earlier->start_ns;
}

static int find_successors(const struct profile_loader *loader, struct summing *sum)
{
	map_for_each(slot, &loader->live_histories)
	{
		const struct live_history *other = slot->pointer;

		if (!other || !follows(loader, other, sum->history))
			continue;
		sum->was_succeeded |= other->clock == sum->history->clock;
		for (size_t i = 0; i < other->last.processes.count; i++)
			if (!map_insert(&sum->taken_over, other->last.processes.items[i].pid))
				return -ENOMEM;
	}
	return 0;
}

/* A process that outlived its recorder may have freed any of it since. */
static bool is_stale(const struct summing *sum, uint32_t pid, enum memory_ending ending)
{
	return ending == MEMORY_IN_USE && (sum->was_succeeded || map_find(&sum->taken_over, pid));
}

/* A periodic report near either end of the run says less than the ages of the last one. */
static const struct live_batch *choose_base(const struct live_history *history,
					    const struct facts *facts)
{
	const struct live_batch *base = &history->base;
	int64_t start_ns = run_start(history, facts), end_ns = history->last.time_ns;
	int64_t quarter_ns = (end_ns - start_ns) / 4;

	if (base->is_periodic &&
	    (base->time_ns < start_ns + quarter_ns || base->time_ns > end_ns - quarter_ns))
		return NULL;
	return base->chunk ? base : NULL;
}

static int64_t middle_of_run(const struct live_batch *last, const struct facts *facts)
{
	int64_t oldest_ns = last->time_ns;

	for (size_t i = 0; i < last->entries.count; i++)
		oldest_ns = MIN(oldest_ns, last->entries.items[i].since_ns);
	/* With one recording, the run began no later than the file. */
	if (facts->recordings == 1)
		oldest_ns = MIN(oldest_ns, facts->start_ns);
	return oldest_ns + (last->time_ns - oldest_ns) / 2;
}

static int add_processes(struct summing *sum)
{
	const struct live_history *history = sum->history;
	struct memory_findings *memory = &sum->profile->memory;

	for (size_t i = 0; i < history->last.processes.count; i++) {
		struct process_size *process = &history->last.processes.items[i], *kept;

		if (is_stale(sum, process->pid, process->ending))
			continue;
		kept = array_push(&memory->processes, MEM_REPORT);
		if (!kept || map_put(&sum->listed, process->pid, process))
			return -ENOMEM;
		*kept = *process;
		if (history->leaks_until_ns) {
			sum->live_before_end += process->ending ? process->live_bytes : 0;
			memory->by_leaks.is_known = !sum->is_filtered;
			memory->by_leaks.grown += process_growth(process, PAGES_ANONYMOUS);
		}
		for (enum page_kind kind = 0; history->resident_until_ns && kind < PAGE_KIND_COUNT;
		     kind++) {
			memory->by_pages[kind].is_known = !sum->is_filtered;
			memory->by_pages[kind].grown += process_growth(process, kind);
		}
	}
	return 0;
}

static uint32_t pid_of(const struct summing *sum, const struct live_entry *entry)
{
	return catalog_thread(sum->profile->catalog, entry->cell.key.thread)->pid;
}

/* What a process held when it ended is kept apart from what is resident now. */
static int add_cell(struct summing *sum, struct live_entry entry)
{
	static const char *const endings[] = { "", ", before exit", ", before the OOM kill" };
	char label[SHORT_TEXT];

	if (entry.cell.key.view == VIEW_RESIDENT) {
		snprintf(label, sizeof(label), "%s%s", page_kind_names[entry.kind],
			 endings[entry.ending]);
		entry.cell.key.label = catalog_add_string(sum->profile->catalog, label);
	}
	return profile_add(sum->profile, entry.cell, entry.since_ns, entry.since_ns);
}

static int add_unknown(struct memory_findings *memory, const struct live_entry *entry)
{
	struct unknown_leak *unknown = array_push(&memory->unknown_leaks, MEM_REPORT);

	if (!unknown)
		return -ENOMEM;
	*unknown = (struct unknown_leak){ entry->cell.key.stack, entry->cell.amount.count };
	return 0;
}

static int add_last_entry(struct summing *sum, struct live_entry entry)
{
	struct profile *profile = sum->profile;
	struct memory_findings *memory = &profile->memory;
	struct amount *amount = &entry.cell.amount;
	enum view view = entry.cell.key.view;
	struct explained_growth *growth =
		view == VIEW_LEAKS ? &memory->by_leaks : &memory->by_pages[entry.kind];

	if (is_stale(sum, pid_of(sum, &entry), entry.ending)) {
		(view == VIEW_LEAKS ? &memory->leaks : &memory->resident)->omits_earlier = true;
		return 0;
	}
	if (entry.is_unknown)
		return add_unknown(memory, &entry);
	if (map_find(&sum->listed, pid_of(sum, &entry))) {
		growth->explained += amount->weight;
		growth->variance += amount->variance;
		if (view == VIEW_LEAKS && entry.ending)
			sum->live_before_end -= MIN(sum->live_before_end, amount->weight);
	}
	profile->facts.stacks[view]
		.count[catalog_stack_verdict(profile->catalog, entry.cell.key.stack)] +=
		amount->count;
	amount->longest = MAX(sum->history->last.time_ns - entry.since_ns, 0);
	if (sum->base || entry.since_ns >= sum->growth_from_ns)
		amount->growth = amount->weight;
	return add_cell(sum, entry);
}

static int add_base_entry(struct summing *sum, struct live_entry entry)
{
	const struct process_size *process = map_get(&sum->listed, pid_of(sum, &entry));

	/* The process may have ended between the two batches. */
	if (process)
		entry.ending = process->ending;
	if (entry.is_unknown || is_stale(sum, pid_of(sum, &entry), entry.ending))
		return 0;
	entry.cell.amount = (struct amount){ .growth = -entry.cell.amount.weight };
	return add_cell(sum, entry);
}

static void add_report(const struct summing *sum, struct live_report *all,
		       const struct live_report *report, int64_t until_ns)
{
	const struct live_batch *last = &sum->history->last;

	all->is_incomplete |= report->is_incomplete;
	all->lacks_errors |= report->lacks_errors;
	if (!until_ns)
		return;
	if (sum->was_succeeded)
		all->omits_earlier |= !last->chunk || until_ns > last->time_ns;
	else if (!last->chunk)
		all->is_missing = true;
	else
		all->age_ns = MAX(all->age_ns, until_ns - last->time_ns);
}

static int add_batches(struct summing *sum)
{
	const struct live_batch *base = sum->base, *last = &sum->history->last;
	struct memory_findings *memory = &sum->profile->memory;
	int err = add_processes(sum);

	sum->growth_from_ns = base ? base->time_ns : middle_of_run(last, &sum->profile->facts);
	memory->leaks_unweighted |= last->leaks_unweighted;
	if (!sum->was_succeeded || !memory->growth_span_ns) {
		memory->growth_since_dump |= base && !base->is_periodic;
		memory->growth_span_ns = MAX(memory->growth_span_ns,
					     (uint64_t)MAX(last->time_ns - sum->growth_from_ns, 0));
	}
	for (size_t i = 0; i < last->entries.count && !err; i++)
		err = add_last_entry(sum, last->entries.items[i]);
	memory->by_leaks.freed_at_end += sum->live_before_end;
	for (size_t i = 0; base && i < base->entries.count && !err; i++)
		err = add_base_entry(sum, base->entries.items[i]);
	return err;
}

static int add_history(struct profile_loader *loader, const struct live_history *history)
{
	const struct filter *filter = loader->filter;
	const struct live_batch *last = &history->last;
	struct memory_findings *memory = &loader->profile->memory;
	struct summing sum = {
		.profile = loader->profile,
		.history = history,
		.base = choose_base(history, facts_of(loader)),
		.is_filtered = filter->threads.count || filter->from.kind || filter->to.kind,
		.taken_over = MAP_INIT(MEM_REPORT),
		.listed = MAP_INIT(MEM_REPORT),
	};
	int err = find_successors(loader, &sum);

	if (!err && last->chunk)
		err = add_batches(&sum);
	add_report(&sum, &memory->leaks, &last->leaks, history->leaks_until_ns);
	add_report(&sum, &memory->resident, &last->resident, history->resident_until_ns);
	map_free(&sum.taken_over);
	map_free(&sum.listed);
	return err;
}

int load_finish_live(struct profile_loader *loader)
{
	int err = 0;

	map_for_each(slot, &loader->live_histories)
	{
		if (slot->pointer)
			settle_incoming(loader, slot->pointer);
	}
	map_for_each(slot, &loader->live_histories)
	{
		if (slot->pointer && !err)
			err = add_history(loader, slot->pointer);
	}
	map_for_each(slot, &loader->live_histories)
	{
		struct live_history *history = slot->pointer;

		if (!history)
			continue;
		free_batch(&history->base);
		free_batch(&history->last);
		mem_free(MEM_REPORT, history);
	}
	map_free(&loader->live_histories);
	memory_findings_settle(&loader->profile->memory);
	return err;
}

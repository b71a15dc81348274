// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A recording lists everything that is live at each dump and at its end, as a batch of events
 * with one start time. Only its last batch says what leaked; the first gives the growth.
 */
#include <errno.h>

#include "base/macros.h"
#include "report/load/loader.h"

struct live_bytes {
	struct cell cell;
	int64_t allocated_ns;
};

struct batch {
	int64_t time_ns;
	uint64_t chunk; /* the number of the chunk that it came from; 0 if there is no batch */
	bool unweighted, incomplete;
	ARRAY(struct live_bytes) entries;
};

struct leak_history {
	struct batch first, last; /* @first is empty while there is only one */
	int64_t tracked_until_ns; /* the latest total */
};

static struct leak_history *current_history(struct profile_loader *loader)
{
	struct map_slot *slot = map_insert(&loader->leak_histories, loader->recording.key);

	if (slot && !slot->pointer)
		slot->pointer = mem_calloc(MEM_REPORT, 1, sizeof(struct leak_history));
	loader->catalog->failed |= !slot || !slot->pointer;
	return slot ? slot->pointer : NULL;
}

static struct batch *begin_batch(struct batch *batch, int64_t time_ns, uint64_t chunk)
{
	array_free(&batch->entries, MEM_REPORT);
	*batch = (struct batch){ .time_ns = time_ns, .chunk = chunk };
	return batch;
}

/* The batch that @event belongs to, or NULL if it is not one that is kept. */
static struct batch *batch_of(struct profile_loader *loader, const struct jfr_item *event)
{
	struct leak_history *history = current_history(loader);
	int64_t time_ns = jfr_item_time(event, "startTime");
	uint64_t chunk = loader->profile->facts.chunks;
	struct batch *batch;

	if (!history)
		return NULL;
	if (!history->last.chunk || time_ns > history->last.time_ns ||
	    (history->last.chunk < loader->clock_set_back_at && time_ns != history->last.time_ns)) {
		if (!history->first.chunk) {
			history->first = history->last;
			history->last = (struct batch){ 0 };
		}
		return begin_batch(&history->last, time_ns, chunk);
	}
	batch = time_ns == history->last.time_ns ? &history->last : &history->first;
	if (!batch->chunk || time_ns < batch->time_ns)
		return begin_batch(batch, time_ns, chunk);
	return time_ns == batch->time_ns ? batch : NULL;
}

static int add_entry(struct profile_loader *loader, const struct jfr_item *event, struct cell cell,
		     bool unweighted)
{
	int64_t allocated_ns = jfr_item_time(event, "allocationTime");
	struct batch *batch = batch_of(loader, event);
	struct live_bytes *entry;

	if (!batch)
		return 0;
	batch->unweighted = unweighted;
	cell.key.view = VIEW_LEAKS;
	cell.key.thread = load_thread(loader, event, "eventThread");
	if (!load_wanted(loader, VIEW_LEAKS, cell.key.thread, allocated_ns, allocated_ns))
		return 0;
	cell.key.stack = load_stack(loader, event);
	entry = loader->catalog->failed ? NULL : array_push(&batch->entries, MEM_REPORT);
	if (!entry)
		return -ENOMEM;
	*entry = (struct live_bytes){ cell, allocated_ns };
	return 0;
}

int load_live_allocation(void *loader, const struct jfr_item *event)
{
	int64_t blocks = jfr_item_integer(event, "blocks");
	int64_t bytes = jfr_item_integer(event, "weight");
	struct cell cell = { .amount = { .count = MAX(blocks, 1), .weight = MAX(bytes, 0) } };

	return add_entry(loader, event, cell, false);
}

int load_old_object(void *loader, const struct jfr_item *event)
{
	struct jfr_item object = jfr_item_field(event, "object");
	int64_t bytes = jfr_item_integer(event, "objectSize"); /* JDK 17 lacks it */
	struct cell cell = {
		.key.label = load_class_name(loader, &object, "type"),
		.amount = { .count = 1, .weight = MAX(bytes, 0) },
	};

	return add_entry(loader, event, cell, true);
}

/* A total marks each report, or else an empty batch would leave the one before standing. */
int load_leak_marker(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct leak_history *history = current_history(loader);
	struct batch *batch = jfr_item_integer(event, "report") ? batch_of(loader, event) : NULL;
	int64_t time_ns = jfr_item_time(event, "startTime");

	if (history)
		history->tracked_until_ns = loader->clock_set_back_at ?
						    time_ns :
						    MAX(history->tracked_until_ns, time_ns);
	if (batch)
		batch->incomplete = jfr_item_integer(event, "incomplete");
	return 0;
}

/* From when growth is measured: the first batch, or else the middle of the run. */
static int64_t growth_start(const struct leak_history *history, const struct facts *facts)
{
	const struct batch *last = &history->last;
	int64_t oldest_ns = last->time_ns;

	if (history->first.chunk)
		return history->first.time_ns;
	for (size_t i = 0; i < last->entries.count; i++)
		oldest_ns = MIN(oldest_ns, last->entries.items[i].allocated_ns);
	/* With one recording, the run began no later than the file. */
	if (facts->recordings == 1)
		oldest_ns = MIN(oldest_ns, facts->start_ns);
	return oldest_ns + (last->time_ns - oldest_ns) / 2;
}

static int add_history(struct profile *profile, const struct leak_history *history)
{
	const struct batch *first = &history->first, *last = &history->last;
	struct facts *facts = &profile->facts;
	int64_t since_ns = growth_start(history, facts);
	int err = 0;

	if (!last->chunk) {
		facts->leaks_unreported = true;
		return 0;
	}
	facts->leak_report_age_ns =
		MAX(facts->leak_report_age_ns, history->tracked_until_ns - last->time_ns);
	facts->leaks_incomplete |= last->incomplete;
	facts->leaks_unweighted |= last->unweighted;
	facts->growth_since_report |= first->chunk != 0;
	facts->growth_span_ns =
		MAX(facts->growth_span_ns, (uint64_t)MAX(last->time_ns - since_ns, 0));
	for (size_t i = 0; i < last->entries.count && !err; i++) {
		struct live_bytes entry = last->entries.items[i];

		facts->stacks[VIEW_LEAKS]
			.count[catalog_stack_verdict(profile->catalog, entry.cell.key.stack)] +=
			entry.cell.amount.count;
		entry.cell.amount.longest = MAX(last->time_ns - entry.allocated_ns, 0);
		if (first->chunk || entry.allocated_ns >= since_ns)
			entry.cell.amount.growth = entry.cell.amount.weight;
		err = profile_add(profile, entry.cell, entry.allocated_ns, entry.allocated_ns);
	}
	for (size_t i = 0; i < first->entries.count && !err; i++) {
		struct live_bytes entry = first->entries.items[i];

		entry.cell.amount = (struct amount){ .growth = -entry.cell.amount.weight };
		err = profile_add(profile, entry.cell, entry.allocated_ns, entry.allocated_ns);
	}
	return err;
}

int load_finish_leaks(struct profile_loader *loader)
{
	int err = 0;

	map_for_each(slot, &loader->leak_histories)
	{
		struct leak_history *history = slot->pointer;

		if (!history)
			continue;
		if (!err)
			err = add_history(loader->profile, history);
		array_free(&history->first.entries, MEM_REPORT);
		array_free(&history->last.entries, MEM_REPORT);
		mem_free(MEM_REPORT, history);
	}
	map_free(&loader->leak_histories);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a chunk's reports of leaks and of resident pages, and the totals between them. */
#include <errno.h>
#include <string.h>

#include "jfr/events.h"
#include "report/load/live_history.h"

static uint64_t bytes_in(const struct jfr_item *event, const char *field)
{
	return MAX(jfr_item_integer(event, field), 0);
}

static struct amount estimate_in(const struct jfr_item *event, const char *count_field)
{
	double error = bytes_in(event, "standardError");

	return (struct amount){ .count = MAX(jfr_item_integer(event, count_field), 1),
				.weight = bytes_in(event, "weight"),
				.variance = error * error };
}

static enum memory_ending ending_in(const struct jfr_item *event)
{
	char text[SHORT_TEXT];

	jfr_item_string(event, "ending", text, sizeof(text));
	if (!strcmp(text, JFR_ENDING_OUT_OF_MEMORY))
		return MEMORY_OOM_KILLED;
	return *text ? MEMORY_EXITED : MEMORY_IN_USE;
}

static int add_entry(struct profile_loader *loader, struct live_batch *batch,
		     const struct jfr_item *event, struct live_entry entry)
{
	struct cell_key *key = &entry.cell.key;
	struct live_entry *kept;

	if (!batch)
		return -ENOMEM;
	key->thread = load_thread(loader, event, "eventThread");
	if (!load_wanted(loader, event, *key, entry.since_ns, entry.since_ns))
		return 0;
	key->stack = load_stack(loader, event);
	kept = loader->catalog->failed ? NULL : array_push(&batch->entries, MEM_REPORT);
	if (!kept)
		return -ENOMEM;
	*kept = entry;
	return 0;
}

int load_live_allocation(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct live_batch *batch = live_history_batch(loader, event);
	struct live_entry entry = {
		.cell = { .key.view = VIEW_LEAKS, .amount = estimate_in(event, "blocks") },
		.since_ns = jfr_item_time(event, "allocationTime"),
		.ending = jfr_item_integer(event, "processExited") ? MEMORY_EXITED : MEMORY_IN_USE,
	};

	/* The two came in one release. */
	if (batch)
		batch->leaks.lacks_errors =
			!jfr_parser_declares(loader->parser, "jfrprof.UnseenFree");
	return add_entry(loader, batch, event, entry);
}

int load_old_object(void *loader, const struct jfr_item *event)
{
	struct live_batch *batch = live_history_batch(loader, event);
	struct jfr_item object = jfr_item_field(event, "object");
	struct live_entry entry = {
		.cell.key = { .view = VIEW_LEAKS,
			      .label = load_class_name(loader, &object, "type") },
		/* JDK 17 lacks the size. */
		.cell.amount = { .count = 1, .weight = bytes_in(event, "objectSize") },
		.since_ns = jfr_item_time(event, "allocationTime"),
	};

	if (batch)
		batch->leaks_unweighted = batch->leaks.lacks_errors = true;
	return add_entry(loader, batch, event, entry);
}

/* It holds for the whole run, so no range of time leaves it out. */
int load_unseen_free(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct live_entry entry = {
		.cell = { .key.view = VIEW_LEAKS, .amount.count = bytes_in(event, "count") },
		.since_ns = facts_of(loader)->from_ns,
		.is_unknown = true,
	};

	return add_entry(loader, live_history_batch(loader, event), event, entry);
}

int load_resident_pages(void *loader, const struct jfr_item *event)
{
	struct live_entry entry = {
		.cell = { .key.view = VIEW_RESIDENT, .amount = estimate_in(event, "samples") },
		.since_ns = jfr_item_time(event, "touchTime"),
		.ending = ending_in(event),
	};
	char kind[SHORT_TEXT];

	entry.kind = page_kind_of(jfr_item_string(event, "kind", kind, sizeof(kind)));
	return add_entry(loader, live_history_batch(loader, event), event, entry);
}

static bool passes_pid(const struct filter *filter, uint32_t pid)
{
	for (size_t i = 0; i < filter->pids.count; i++)
		if (filter->pids.items[i] == pid)
			return true;
	return !filter->pids.count;
}

int load_process_memory(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct live_batch *batch = live_history_batch(loader, event);
	uint32_t pid = jfr_item_integer(event, "pid");
	struct process_size *process;

	if (!passes_pid(loader->filter, pid))
		return 0;
	process = batch ? array_push(&batch->processes, MEM_REPORT) : NULL;
	if (!process)
		return -ENOMEM;
	*process = (struct process_size){
		.pid = pid,
		.name = load_string(loader, event, "name"),
		.unmeasured = load_string(loader, event, "heapUnmeasured"),
		.ending = ending_in(event),
		.live_bytes = bytes_in(event, "liveBytes"),
		.seen_ns = jfr_item_time(event, "seenTime"),
		.bytes = { bytes_in(event, "anonymous"), bytes_in(event, "file"),
			   bytes_in(event, "shared") },
		.bytes_at_start = { bytes_in(event, "anonymousAtStart"),
				    bytes_in(event, "fileAtStart"),
				    bytes_in(event, "sharedAtStart") },
	};
	return 0;
}

void load_memory_point(struct profile_loader *loader, struct memory_series *series,
		       const struct jfr_item *event, const char *field)
{
	struct memory_point point = { jfr_item_time(event, "startTime"), bytes_in(event, field) };

	if (load_in_range(loader, point.time_ns))
		memory_series_add(series, point, facts_of(loader)->from_ns,
				  facts_of(loader)->to_ns);
}

/* A total marks each report, or else an empty batch would leave the one before standing. */
static struct live_batch *take_total(struct profile_loader *loader, const struct jfr_item *event,
				     int64_t *until_ns)
{
	int64_t time_ns = jfr_item_time(event, "startTime");
	struct live_batch *batch =
		jfr_item_integer(event, "report") ? live_history_batch(loader, event) : NULL;

	*until_ns = loader->clock_set_back_at ? time_ns : MAX(*until_ns, time_ns);
	if (batch)
		batch->is_periodic = jfr_item_integer(event, "periodic");
	return batch;
}

int load_leak_total(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct live_history *history = live_history_get(loader);
	struct live_batch *batch;

	if (!history)
		return -ENOMEM;
	batch = take_total(loader, event, &history->leaks_until_ns);
	if (batch)
		batch->leaks.is_incomplete = jfr_item_integer(event, "incomplete");
	load_memory_point(loader, &loader->profile->memory.live_heap_bytes, event, "bytes");
	return 0;
}

int load_resident_total(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct memory_findings *memory = &loader->profile->memory;
	struct live_history *history = live_history_get(loader);
	struct live_batch *batch;

	if (!history)
		return -ENOMEM;
	batch = take_total(loader, event, &history->resident_until_ns);
	if (batch)
		batch->resident.is_incomplete = jfr_item_integer(event, "incomplete");
	load_memory_point(loader, &memory->anonymous_bytes, event, "anonymous");
	load_memory_point(loader, &memory->sampled_bytes, event, "sampled");
	return 0;
}

int load_begin_live(struct profile_loader *loader)
{
	return live_history_get(loader) ? 0 : -ENOMEM;
}

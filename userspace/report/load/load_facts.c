// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a chunk's losses and memory readings, and hands its incidents on. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/events.h"
#include "report/load/loader.h"

#define LONG_TEXT 1024

static void tally(struct profile_loader *loader, struct tallies *tallies, const char *text,
		  int64_t count)
{
	uint32_t name;
	size_t i = 0;

	if (count <= 0)
		return;
	name = catalog_add_string(loader->catalog, text);
	while (i < tallies->count && tallies->items[i].name != name)
		i++;
	if (i >= FACTS_MAX_TALLIES - 1) {
		i = FACTS_MAX_TALLIES - 1;
		name = 0;
	}
	tallies->items[i].name = name;
	tallies->items[i].count += count;
	tallies->count = MAX(tallies->count, i + 1);
}

static int load_stack_quality(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	char reason[SHORT_TEXT];

	jfr_item_string(event, "reason", reason, sizeof(reason));
	if (!strcmp(reason, JFR_STACK_COMPLETE) || !strcmp(reason, JFR_STACK_NO_USER))
		return 0;
	tally(loader, &facts_of(loader)->truncations, reason, jfr_item_integer(event, "count"));
	/* Every later format has this type. */
	loader->stackless_is_cut = !jfr_parser_declares(loader->parser, "jfrprof.Backlog");
	return 0;
}

static int load_backlog(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;

	loader->recording.backlog = jfr_item_integer(event, "records");
	return 0;
}

static int load_lost_samples(void *loader, const struct jfr_item *event)
{
	facts_of(loader)->samples_lost = true;
	tally(loader, &facts_of(loader)->losses, "CPU samples",
	      jfr_item_integer(event, "lostSamples"));
	return 0;
}

static int load_lost_events(void *loader, const struct jfr_item *event)
{
	char name[SHORT_TEXT], reason[SHORT_TEXT], text[LONG_TEXT];

	snprintf(text, sizeof(text), "%s (%s)", jfr_item_string(event, "event", name, sizeof(name)),
		 jfr_item_string(event, "reason", reason, sizeof(reason)));
	if (!strcmp(name, "jdk.ExecutionSample") || !strcmp(name, "jdk.CPUTimeSample"))
		facts_of(loader)->samples_lost = true;
	if (!strcmp(name, "jdk.ObjectAllocationSample"))
		((struct profile_loader *)loader)->recording.merges_allocations = true;
	tally(loader, &facts_of(loader)->losses, text, jfr_item_integer(event, "count"));
	return 0;
}

static int load_unsampled_time(void *loader, const struct jfr_item *event)
{
	facts_of(loader)->unsampled_ns += MAX(jfr_item_span(event, "cpuTime"), 0);
	facts_of(loader)->unsampled_reason = load_string(loader, event, "reason");
	return 0;
}

static int load_unmeasured_heap(void *loader, const struct jfr_item *event)
{
	char name[SHORT_TEXT], reason[SHORT_TEXT], text[LONG_TEXT];
	int64_t pid = jfr_item_integer(event, "pid");

	jfr_item_string(event, "name", name, sizeof(name));
	jfr_item_string(event, "reason", reason, sizeof(reason));
	if (pid || *name)
		snprintf(text, sizeof(text), "%s (%" PRId64 "): %s", name, pid, reason);
	else
		snprintf(text, sizeof(text), "other programs: %s", reason);
	tally(loader, &facts_of(loader)->unmeasured, text, 1);
	return 0;
}

static int load_data_loss(void *loader, const struct jfr_item *event)
{
	tally(loader, &facts_of(loader)->losses, "bytes of the JVM's events",
	      jfr_item_integer(event, "amount"));
	return 0;
}

static int read_gauge(struct profile_loader *loader, struct gauge *gauge,
		      const struct jfr_item *event, const char *field)
{
	int64_t time_ns = jfr_item_time(event, "startTime");
	uint64_t bytes = jfr_item_integer(event, field), peak = jfr_item_integer(event, "peak");

	if (!load_in_range(loader, time_ns)) {
		facts_of(loader)->filtered_out[VIEW_MEMORY]++;
		return 0;
	}
	if (!gauge->readings++ || (time_ns < gauge->first_ns && !loader->clock_set_back_at)) {
		gauge->first_ns = time_ns;
		gauge->first = bytes;
	}
	if (time_ns >= gauge->last_ns || loader->clock_set_back_at) {
		gauge->last_ns = time_ns;
		gauge->last = bytes;
	}
	gauge->peak = MAX(gauge->peak, MAX(bytes, peak));
	return 0;
}

static int load_resident_size(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;

	load_memory_point(loader, &loader->profile->memory.resident_bytes, event, "size");
	return read_gauge(loader, &facts_of(loader)->resident, event, "size");
}

static int load_live_heap(void *loader, const struct jfr_item *event)
{
	return read_gauge(loader, &facts_of(loader)->live_heap, event, "bytes");
}

static int load_own_total(void *loader, const struct jfr_item *event)
{
	return read_gauge(loader, &facts_of(loader)->own_total, event, "committed");
}

static int load_own_memory(void *loader, const struct jfr_item *event)
{
	uint32_t name = load_string(loader, event, "type");
	struct facts *facts = facts_of(loader);
	size_t i = 0;

	while (i < facts->own_count && facts->own[i].name != name)
		i++;
	if (i == FACTS_MAX_GAUGES)
		return 0;
	facts->own[i].name = name;
	facts->own_count = MAX(facts->own_count, i + 1);
	return read_gauge(loader, &facts->own[i], event, "committed");
}

int load_facts(struct profile_loader *loader)
{
	static const struct jfr_subscription subscriptions[] = {
		{ "jfrprof.StackQuality", load_stack_quality },
		{ "jdk.CPUTimeSamplesLost", load_lost_samples },
		{ "jfrprof.EventsLost", load_lost_events },
		{ "jfrprof.UnsampledTime", load_unsampled_time },
		{ "jfrprof.UnmeasuredHeap", load_unmeasured_heap },
		{ "jfrprof.Backlog", load_backlog },
		{ "jdk.DataLoss", load_data_loss },
		{ "jfrprof.FatalSignal", load_fatal_signal },
		{ "jfrprof.HandledFault", load_handled_fault },
		{ "jfrprof.ThreadStack", load_thread_stack },
		{ "jfrprof.Deadlock", load_deadlock },
		{ "jfrprof.ProcessExit", load_process_exit },
		{ "jfrprof.Warning", load_warning },
		{ "jdk.DumpReason", load_dump_reason },
		{ "jdk.ResidentSetSize", load_resident_size },
		{ "jfrprof.LiveHeap", load_live_heap },
		{ "jdk.NativeMemoryUsageTotal", load_own_total },
		{ "jdk.NativeMemoryUsage", load_own_memory },
	};

	loader->stackless_is_cut = false;
	return jfr_parser_walk(loader->parser, subscriptions, ARRAY_SIZE(subscriptions), loader);
}

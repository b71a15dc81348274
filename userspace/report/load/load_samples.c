// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds a chunk's CPU samples, allocations, scopes and stalls to the profile. */
#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "report/load/loader.h"

/* What a CPU sample weighs in a file that has no settings. */
#define NOMINAL_PERIOD_NS (10 * NSEC_PER_MSEC)

struct wait {
	struct cell cell;
	int64_t start_ns, end_ns;
	int64_t merged_ns; /* the durations of the others that it stands for */
};

static int add_sample(struct profile_loader *loader, const struct jfr_item *event, struct cell cell)
{
	int64_t time_ns = jfr_item_time(event, "startTime");

	if (!load_wanted(loader, cell.key.view, cell.key.thread, time_ns, time_ns))
		return 0;
	cell.key.stack = load_counted_stack(loader, event, cell.key.view);
	return profile_add(loader->profile, cell, time_ns, time_ns);
}

static void note_period(struct facts *facts, uint64_t period_ns)
{
	if (!facts->shortest_period_ns || period_ns < facts->shortest_period_ns)
		facts->shortest_period_ns = period_ns;
	facts->longest_period_ns = MAX(facts->longest_period_ns, period_ns);
}

static int load_execution_sample(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	uint64_t period_ns = loader->recording.execution_period_ns;
	struct cell cell = {
		.key = { .view = VIEW_CPU, .thread = load_thread(loader, event, "sampledThread") },
		.amount = { .count = 1, .weight = period_ns ? period_ns : NOMINAL_PERIOD_NS },
	};

	loader->profile->facts.period_unknown |= !period_ns;
	note_period(&loader->profile->facts, cell.amount.weight);
	return add_sample(loader, event, cell);
}

/* A late sample's samplingPeriod covers several periods. */
static int load_cpu_time_sample(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	const struct recording *recording = &loader->recording;
	uint64_t period_ns =
		recording->cpu_time_setting_ns ?: MAX(recording->shortest_sample_ns, 1);
	uint64_t time_ns = jfr_item_span(event, "samplingPeriod");
	struct cell cell = {
		.key = { .view = VIEW_CPU, .thread = load_thread(loader, event, "eventThread") },
		.amount = { .count = MAX((time_ns + period_ns / 2) / period_ns, 1),
			    .weight = time_ns },
	};

	note_period(&loader->profile->facts, period_ns);
	return add_sample(loader, event, cell);
}

static int load_allocation(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	int64_t bytes = jfr_item_integer(event, "weight");
	struct cell cell = {
		.key = { .view = VIEW_ALLOC,
			 .thread = load_thread(loader, event, "eventThread"),
			 .label = load_class_name(loader, event, "objectClass") },
		.amount = { .count = 1, .weight = MAX(bytes, 0) },
	};

	return add_sample(loader, event, cell);
}

/* Fills in what scopes and stalls share, or returns false if the filter drops the event. */
static bool read_wait(struct profile_loader *loader, const struct jfr_item *event, enum view view,
		      struct wait *wait)
{
	int64_t duration_ns = jfr_item_span(event, "duration");

	*wait = (struct wait){
		.cell.key = { .view = view, .thread = load_thread(loader, event, "eventThread") },
		.cell.amount = { .count = load_count(event), .longest = duration_ns },
		.merged_ns = jfr_item_span(event, "mergedDuration"),
		.start_ns = jfr_item_time(event, "startTime"),
	};
	wait->end_ns = wait->start_ns + duration_ns;
	if (!load_wanted(loader, view, wait->cell.key.thread, wait->start_ns, wait->end_ns))
		return false;
	wait->cell.key.stack = load_counted_stack(loader, event, view);
	return true;
}

/* The time of the merged waits is spread over the one that stands for them. */
static uint64_t with_merged(const struct wait *wait, uint64_t part_ns)
{
	uint64_t duration_ns = wait->end_ns - wait->start_ns;

	if (!wait->merged_ns || !duration_ns)
		return part_ns + wait->merged_ns;
	return part_ns + (__uint128_t)wait->merged_ns * part_ns / duration_ns;
}

/* Only the part inside the range counts. A stall's runnable part is its end. */
static int add_wait(struct profile_loader *loader, const struct wait *wait)
{
	int64_t start_ns = MAX(wait->start_ns, loader->from_ns);
	int64_t end_ns = MIN(wait->end_ns, loader->to_ns);
	int64_t runnable_from = wait->end_ns - wait->cell.amount.runnable;
	struct cell cell = wait->cell;

	cell.amount.weight = with_merged(wait, end_ns - start_ns);
	if (cell.amount.runnable)
		cell.amount.runnable =
			with_merged(wait, MAX(end_ns - MAX(runnable_from, start_ns), 0));
	return profile_add(loader->profile, cell, start_ns, end_ns);
}

static int load_scope(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct wait scope;
	int err;

	if (!read_wait(loader, event, VIEW_LATENCY, &scope))
		return 0;
	scope.cell.key.label = load_string(loader, event, "name");
	err = profile_add_scope_time(loader->profile, scope.cell.key.label,
				     scope.cell.amount.longest, scope.cell.amount.count);
	return err ? err : add_wait(loader, &scope);
}

static int release_held_stall(struct profile_loader *loader, struct wait *held, bool keep)
{
	int err = keep ? add_wait(loader, held) : 0;

	map_remove(&loader->open_stalls, held->cell.key.thread);
	mem_free(MEM_REPORT, held);
	return err;
}

/*
 * Every dump reports the waits that are still going on, so one wait can appear many times. An
 * ongoing one is held back until it is clear that no later event covers it.
 */
static int add_stall(struct profile_loader *loader, const struct wait *stall)
{
	struct wait *held = map_get(&loader->open_stalls, stall->cell.key.thread);
	bool same_wait = held && held->start_ns < stall->end_ns && stall->start_ns < held->end_ns;

	if (same_wait && stall->end_ns < held->end_ns && stall->cell.key.open)
		return 0;
	if (held && (same_wait || stall->cell.key.open)) {
		int err = release_held_stall(loader, held, !same_wait);

		if (err)
			return err;
	}
	if (!stall->cell.key.open)
		return add_wait(loader, stall);
	held = mem_alloc(MEM_REPORT, sizeof(*held));
	if (!held || map_put(&loader->open_stalls, stall->cell.key.thread, held)) {
		mem_free(MEM_REPORT, held);
		return -ENOMEM;
	}
	*held = *stall;
	return 0;
}

static int load_stall(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct wait stall;
	uint32_t waker;

	if (!read_wait(loader, event, VIEW_STALLS, &stall))
		return 0;
	waker = load_thread(loader, event, "waker");
	stall.cell.key.waker = catalog_thread(loader->catalog, waker)->name;
	stall.cell.key.label = load_string(loader, event, "state");
	stall.cell.key.open = !!jfr_item_integer(event, "ongoing");
	stall.cell.amount.runnable = jfr_item_span(event, "runnableTime");
	return add_stall(loader, &stall);
}

/* A JDK has an event type for each kind of wait. Its name serves as the state. */
static int load_java_wait(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct wait stall;

	if (!read_wait(loader, event, VIEW_STALLS, &stall))
		return 0;
	stall.cell.key.label = catalog_add_string(loader->catalog, jfr_item_type_name(event));
	return add_wait(loader, &stall);
}

int load_finish_stalls(struct profile_loader *loader)
{
	int err = 0;

	map_for_each(slot, &loader->open_stalls)
	{
		if (!err)
			err = add_wait(loader, slot->pointer);
		mem_free(MEM_REPORT, slot->pointer);
	}
	map_free(&loader->open_stalls);
	return err;
}

int load_samples(struct profile_loader *loader)
{
	/* Of two events that describe the same thing, take the better one and never both. */
	const struct jfr_subscription cpu[] = {
		{ "jdk.ExecutionSample", load_execution_sample },
		{ "jdk.CPUTimeSample", load_cpu_time_sample },
	}, leaks[] = {
		{ "jdk.OldObjectSample", load_old_object },
		{ "jfrprof.LiveAllocation", load_live_allocation },
	};
	const struct jfr_subscription subscriptions[] = {
		cpu[loader->recording.uses_cpu_time],
		leaks[jfr_parser_count(loader->parser, "jfrprof.LiveAllocation") > 0],
		{ "jfrprof.LiveHeap", load_leak_marker },
		{ "jdk.ObjectAllocationSample", load_allocation },
		{ "jfrprof.Latency", load_scope },
		{ "jfrprof.Stall", load_stall },
		{ "jdk.JavaMonitorEnter", load_java_wait },
		{ "jdk.JavaMonitorWait", load_java_wait },
		{ "jdk.ThreadPark", load_java_wait },
		{ "jdk.ThreadSleep", load_java_wait },
	};

	return jfr_parser_walk(loader->parser, subscriptions, ARRAY_SIZE(subscriptions), loader);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Adds a chunk's CPU samples and allocations to the profile, and hands on its other events. */
#include "base/macros.h"
#include "report/load/loader.h"

/* What a CPU sample weighs in a file that has no settings. */
#define NOMINAL_PERIOD_NS (10 * NSEC_PER_MSEC)

int load_sample(struct profile_loader *loader, const struct jfr_item *event, struct cell cell)
{
	int64_t time_ns = jfr_item_time(event, "startTime");

	if (!load_wanted(loader, event, cell.key, time_ns, time_ns))
		return 0;
	cell.key.stack = load_counted_stack(loader, event, cell.key.view);
	return profile_add(loader->profile, cell, time_ns, time_ns);
}

/* A sample that the filter drops may still show what another thread was waiting for. */
static int add_cpu_sample(struct profile_loader *loader, const struct jfr_item *event,
			  struct cell cell)
{
	struct history *history = &loader->profile->history;
	struct cpu_sample sample = { .thread = cell.key.thread, .weight_ns = cell.amount.weight };
	int err;

	cell.amount.variance = (double)cell.amount.weight * cell.amount.weight;
	err = load_sample(loader, event, cell);
	if (err || !(history->is_detailed || load_has_own_stalls(loader)))
		return err;
	sample.time_ns = jfr_item_time(event, "startTime");
	sample.tid = catalog_thread(loader->catalog, sample.thread)->tid;
	if (history->is_detailed)
		sample.stack = load_stack(loader, event);
	err = history_add_sample(history, sample);
	cell.key.view = VIEW_WALL;
	if (err || !load_fills_wall(loader) ||
	    !load_wanted(loader, event, cell.key, sample.time_ns, sample.time_ns))
		return err;
	cell.key.label = catalog_add_string(loader->catalog, WALL_RUNNING);
	cell.key.stack = load_stack(loader, event);
	return profile_add(loader->profile, cell, sample.time_ns, sample.time_ns);
}

static void note_period(struct facts *facts, uint64_t period_ns)
{
	if (!facts->shortest_period_ns || period_ns < facts->shortest_period_ns)
		facts->shortest_period_ns = period_ns;
	facts->longest_period_ns = MAX(facts->longest_period_ns, period_ns);
}

int load_cpu_periods(struct profile_loader *loader, const struct jfr_item *event, uint64_t periods,
		     uint64_t period_ns)
{
	struct cell cell = {
		.key = { .view = VIEW_CPU, .thread = load_thread(loader, event, "sampledThread") },
		.amount = { .count = periods,
			    .weight = periods * (period_ns ?: NOMINAL_PERIOD_NS) },
	};

	loader->profile->facts.period_unknown |= !period_ns;
	note_period(&loader->profile->facts, period_ns ?: NOMINAL_PERIOD_NS);
	return add_cpu_sample(loader, event, cell);
}

static int load_execution_sample(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;

	return load_cpu_periods(loader, event, 1, loader->recording.execution_period_ns);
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
	return add_cpu_sample(loader, event, cell);
}

/*
 * A block had the chance size / weight of being sampled, and its size follows from its weight. Where
 * samples were merged it does not, and this gives the most that the variance can be.
 */
static double allocation_variance(const struct recording *recording, double weight)
{
	double interval = recording->alloc_interval_bytes, size = 0;

	if (interval && !recording->merges_allocations && weight > interval) {
		size = MIN(2 * (weight - interval), weight);
		for (int round = 0; round < 3; round++)
			size = weight * -expm1(-size / interval);
	}
	return weight * (weight - size);
}

static int load_allocation_size(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;

	loader->sized_ns = jfr_item_time(event, "startTime");
	loader->allocation_size = jfr_item_integer(event, "size");
	return 0;
}

static uint64_t objects_of(struct profile_loader *loader, const struct jfr_item *event,
			   uint64_t bytes)
{
	uint64_t size = MAX(loader->allocation_size, 1);

	if (loader->sized_ns && loader->sized_ns == jfr_item_time(event, "startTime"))
		return MAX((bytes + size / 2) / size, 1);
	facts_of(loader)->allocation_sizes_unknown = true;
	return 1;
}

static int load_allocation(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	int64_t bytes = jfr_item_integer(event, "weight");
	struct cell cell = {
		.key = { .view = VIEW_ALLOC,
			 .thread = load_thread(loader, event, "eventThread"),
			 .label = load_class_name(loader, event, "objectClass") },
		.amount = { .count = 1,
			    .weight = MAX(bytes, 0),
			    .variance = allocation_variance(&loader->recording, MAX(bytes, 0)) },
	};

	cell.amount.objects = objects_of(loader, event, cell.amount.weight);
	return load_sample(loader, event, cell);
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
		cpu[loader->recording.uses_cpu_time || loader->recording.async.is_known],
		leaks[jfr_parser_count(loader->parser, "jfrprof.LiveAllocation") > 0],
		{ "jfrprof.UnseenFree", load_unseen_free },
		{ "jfrprof.LiveHeap", load_leak_total },
		{ "jfrprof.ResidentPages", load_resident_pages },
		{ "jfrprof.ResidentMemory", load_resident_total },
		{ "jfrprof.ProcessMemory", load_process_memory },
		{ "jfrprof.AllocationSize", load_allocation_size },
		{ "jdk.ObjectAllocationSample", load_allocation },
		{ "jfrprof.Latency", load_scope },
		{ "jfrprof.Stall", load_stall },
		{ "jfrprof.ShortWait", load_short_wait },
		{ "jfrprof.Wakeup", load_wakeup },
		{ "jfrprof.ProcessTitle", load_title },
		{ "jdk.JavaMonitorEnter", load_java_wait },
		{ "jdk.JavaMonitorWait", load_java_wait },
		{ "jdk.ThreadPark", load_java_wait },
		{ "jdk.ThreadSleep", load_java_wait },
	};

	return load_begin_live(loader) ?:
		       jfr_parser_walk(loader->parser, subscriptions, ARRAY_SIZE(subscriptions),
				       loader);
}

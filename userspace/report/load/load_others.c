// SPDX-License-Identifier: GPL-2.0-or-later
/* The samples that only async-profiler writes, and those of a JDK's allocation buffers. */
#include <string.h>

#include "report/load/loader.h"

/* async-profiler's defaults, which it records as 0. */
#define USUAL_INTERVAL_NS (10 * NSEC_PER_MSEC)
#define USUAL_WALL_NS (50 * NSEC_PER_MSEC)
#define MOST_MERGED_SAMPLES 1000000

/* It says "running" of a thread that may only be waiting for a CPU. */
static int add_wall_sample(struct profile_loader *loader, const struct jfr_item *event,
			   const char *state, uint64_t samples)
{
	const struct async_settings *async = &loader->recording.async;
	uint64_t period_ns =
		(async->samples_wall ? async->interval_ns : async->wall_ns) ?: USUAL_WALL_NS;
	bool is_running = !strcmp(state, "STATE_RUNNABLE");
	struct cell cell = {
		.key = { .view = VIEW_WALL,
			 .thread = load_thread(loader, event, "sampledThread"),
			 .label = catalog_add_string(loader->catalog,
						     is_running ? WALL_RUNNING : "sleeping") },
		.amount = { .count = samples, .weight = samples * period_ns },
	};
	int err = load_sample(loader, event, cell);

	facts_of(loader)->wall_is_sampled = true;
	if (err || !is_running || !async->samples_wall)
		return err;
	return load_cpu_periods(loader, event, samples, period_ns);
}

static int load_execution_sample(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	const struct async_settings *async = &loader->recording.async;
	char state[SHORT_TEXT];

	jfr_item_string(event, "state", state, sizeof(state));
	if (!strcmp(state, "STATE_SLEEPING") ||
	    (!strcmp(state, "STATE_RUNNABLE") && (async->samples_wall || async->wall_ns)))
		return add_wall_sample(loader, event, state, 1);
	return load_cpu_periods(loader, event, 1,
				async->counts_events ? 0 :
				async->interval_ns   ?:
						       USUAL_INTERVAL_NS);
}

static int load_wall_sample(void *loader, const struct jfr_item *event)
{
	uint64_t samples = jfr_item_integer(event, "samples");
	char state[SHORT_TEXT];

	return add_wall_sample(loader, event, jfr_item_string(event, "state", state, sizeof(state)),
			       MIN(MAX(samples, 1), MOST_MERGED_SAMPLES));
}

/* One block stands for the @least bytes since the sample before. */
static int add_allocation(struct profile_loader *loader, const struct jfr_item *event,
			  uint32_t label, const char *size_field, int64_t least)
{
	int64_t size = MAX(jfr_item_integer(event, size_field), 0), weight = MAX(size, least);
	struct cell cell = {
		.key = { .view = VIEW_ALLOC,
			 .thread = load_thread(loader, event, "eventThread"),
			 .label = label },
		.amount = { .count = 1,
			    .weight = weight,
			    .variance = (double)weight * (weight - size) },
	};

	return load_sample(loader, event, cell);
}

static int load_buffer_allocation(void *loader, const struct jfr_item *event)
{
	return add_allocation(loader, event, load_class_name(loader, event, "objectClass"),
			      "allocationSize", jfr_item_integer(event, "tlabSize"));
}

static int load_malloc(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;

	return add_allocation(loader, event, catalog_add_string(loader->catalog, "malloc"), "size",
			      loader->recording.async.malloc_bytes);
}

int load_others(struct profile_loader *loader)
{
	struct jfr_subscription subscriptions[5] = {
		{ "profiler.WallClockSample", load_wall_sample },
		{ "profiler.Malloc", load_malloc },
	}, *next = subscriptions + 2;

	if (loader->recording.async.is_known)
		*next++ = (struct jfr_subscription){ "jdk.ExecutionSample", load_execution_sample };
	/* Those stand for the same bytes. */
	if (!jfr_parser_count(loader->parser, "jdk.ObjectAllocationSample")) {
		*next++ = (struct jfr_subscription){ "jdk.ObjectAllocationInNewTLAB",
						     load_buffer_allocation };
		*next++ = (struct jfr_subscription){ "jdk.ObjectAllocationOutsideTLAB",
						     load_buffer_allocation };
	}
	return jfr_parser_walk(loader->parser, subscriptions, next - subscriptions, loader);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocation samples: weighed, held to a rate if one is set, and written. */
#include "base/macros.h"
#include "features/heap/heap.h"
#include "features/heap/throttle.h"
#include "features/heap/weight.h"
#include "uapi/jfrprof_emit.h"

struct allocations {
	struct recorder *recorder;
	bool throttled;
	struct throttle throttle;
};

/* Waits in the throttle, holding its thread and stack. */
struct candidate {
	struct heap_node weighted;
	struct jfr_allocation_sample event;
};

const char *allocation_class(uint32_t kind)
{
	static const char *const names[JFRPROF_NR_ALLOC_KINDS] = {
		[JFRPROF_ALLOC_MALLOC] = "malloc",   [JFRPROF_ALLOC_CALLOC] = "calloc",
		[JFRPROF_ALLOC_REALLOC] = "realloc", [JFRPROF_ALLOC_ALIGNED] = "aligned_alloc",
		[JFRPROF_ALLOC_NEW] = "new",	     [JFRPROF_ALLOC_NEW_ARRAY] = "new[]",
		[JFRPROF_ALLOC_ARENA] = "arena",
	};

	return kind < ARRAY_SIZE(names) ? names[kind] : "unknown";
}

static void configure(void *state, struct jfrprof_config *config)
{
	const struct allocations *allocations = state;
	const struct jfr_settings *settings = &recorder_options(allocations->recorder)->settings;

	config->alloc_interval_bytes = settings->event[JFR_ALLOCATION_SAMPLE].interval_bytes;
}

static void release_candidate(struct heap_node *node)
{
	struct candidate *candidate = container_of(node, struct candidate, weighted);

	jfr_release(candidate->event.thread);
	jfr_release(candidate->event.stack);
	mem_free(MEM_ALLOCATIONS, candidate);
}

static void write_due(struct allocations *allocations, uint64_t now)
{
	struct heap_node *node;

	while ((node = throttle_take_due(&allocations->throttle, now))) {
		struct candidate *candidate = container_of(node, struct candidate, weighted);

		candidate->event.weight = node->key;
		jfr_write_event(recorder_writer(allocations->recorder), JFR_ALLOCATION_SAMPLE,
				&candidate->event);
		release_candidate(node);
	}
}

static void offer(struct allocations *allocations, const struct jfr_allocation_sample *event)
{
	struct candidate *candidate = mem_alloc(MEM_ALLOCATIONS, sizeof(*candidate));
	struct heap_node *merged;

	if (!candidate) {
		recorder_count_lost(allocations->recorder, JFR_ALLOCATION_SAMPLE, "out of memory",
				    1);
		return;
	}
	*candidate = (struct candidate){ .event = *event };
	jfr_hold(event->thread);
	jfr_hold(event->stack);
	write_due(allocations, event->time);
	merged = throttle_offer(&allocations->throttle, &candidate->weighted, event->weight,
				event->time);
	if (merged)
		release_candidate(merged);
}

static void handle_alloc(void *state, const struct event *event)
{
	const struct jfrprof_alloc_record *alloc = (const void *)event->record;
	struct allocations *allocations = state;
	struct jfr_allocation_sample sample = {
		.time = alloc->header.time_ns,
		.thread = event->thread->constant,
		.stack = event->stack,
		.object_class = allocation_class(alloc->kind),
		.weight = sample_weight(alloc->bytes, alloc->interval_bytes),
	};

	if (allocations->throttled)
		offer(allocations, &sample);
	else
		jfr_write_event(recorder_writer(allocations->recorder), JFR_ALLOCATION_SAMPLE,
				&sample);
}

static void tick(void *state)
{
	struct allocations *allocations = state;

	write_due(allocations, recorder_now(allocations->recorder));
}

static void before_dump(void *state, bool last)
{
	(void)last;
	write_due(state, UINT64_MAX);
}

static void destroy(void *state)
{
	struct allocations *allocations = state;
	struct heap_node *node;

	while ((node = throttle_take_due(&allocations->throttle, UINT64_MAX)))
		release_candidate(node);
	throttle_free(&allocations->throttle);
	mem_free(MEM_ALLOCATIONS, allocations);
}

int allocations_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_ALLOC] = handle_alloc,
		.configure = configure,
		.tick = tick,
		.before_dump = before_dump,
		.destroy = destroy,
	};
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;
	const struct jfr_pace *rate = &settings->event[JFR_ALLOCATION_SAMPLE].throttle;
	struct allocations *allocations;

	if (!jfr_settings_wants(settings, JFR_ALLOCATION_SAMPLE))
		return 0;
	allocations = mem_calloc(MEM_ALLOCATIONS, 1, sizeof(*allocations));
	if (allocations) {
		allocations->recorder = recorder;
		allocations->throttled = rate->kind == JFR_PACE_RATE;
		if (allocations->throttled)
			throttle_init(&allocations->throttle, MAX(rate->ns / rate->count, 1),
				      (uintptr_t)allocations);
	}
	if (!allocations || recorder_add_feature(recorder, &feature, allocations))
		return refuse(error, "cannot sample allocations: out of memory");
	return 0;
}

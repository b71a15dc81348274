// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocation samples: weighed, held to a rate if one is set, and written. */
#include "base/hash.h"
#include "base/macros.h"
#include "features/heap/heap.h"
#include "features/heap/throttle.h"
#include "features/heap/weight.h"
#include "uapi/jfrprof_emit.h"

/* More samples than this from one process in a second would only keep the recorder busy. */
#define UNTHINNED_PER_SECOND 20000

struct allocations {
	struct recorder *recorder;
	struct shares *shares;
	bool throttled;
	struct throttle throttle;
};

/* Waits in the throttle. */
struct candidate {
	struct heap_node weighted;
	struct account account;
	struct weighted_event *sample; /* owned */
};

uint64_t allocation_weight(const struct jfrprof_alloc_record *alloc)
{
	__uint128_t count = (__uint128_t)added_field(alloc, nr_thinned) + 1;

	return MIN(count * sample_weight(alloc->bytes, alloc->interval_bytes), MAX_SAMPLE_WEIGHT);
}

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
	config->unthinned_allocs = UNTHINNED_PER_SECOND;
}

static void write_sample(struct jfr_writer *writer, const struct weighted_event *sample)
{
	if (jfr_writer_takes(writer, JFR_ALLOCATION_SAMPLE))
		jfr_write(writer, allocation_size, .time = sample->time, .size = sample->size);
	jfr_write(writer, allocation_sample, .time = sample->time, .thread = sample->thread,
		  .stack = sample->stack, .object_class = sample->allocation_class,
		  .weight = sample->total);
}

static const struct share_kind kind = {
	.id = SHARE_ALLOCATIONS,
	.event = "jdk.ObjectAllocationSample",
	.plural = "allocation samples",
	.chance = CHANCE_BY_TOTAL,
	.write = write_sample,
};

static void release_candidate(struct heap_node *node)
{
	struct candidate *candidate = container_of(node, struct candidate, weighted);

	weighted_event_free(candidate->sample);
	mem_free(MEM_ALLOCATIONS, candidate);
}

static void write_due(struct allocations *allocations, uint64_t now)
{
	struct heap_node *node;

	while ((node = throttle_take_due(&allocations->throttle, now))) {
		struct candidate *candidate = container_of(node, struct candidate, weighted);

		candidate->sample->total = node->key;
		shares_offer(allocations->shares, &kind, &candidate->account, candidate->sample);
		release_candidate(node);
	}
}

static void hold_to_rate(struct allocations *allocations, const struct account *account,
			 const struct weighted_event *sample)
{
	struct candidate *candidate = mem_alloc(MEM_ALLOCATIONS, sizeof(*candidate));
	struct heap_node *merged;

	if (candidate)
		*candidate = (struct candidate){ .account = *account,
						 .sample = weighted_event_keep(sample) };
	if (!candidate || !candidate->sample) {
		mem_free(MEM_ALLOCATIONS, candidate);
		recorder_count_lost(allocations->recorder, JFR_ALLOCATION_SAMPLE, "out of memory",
				    1);
		return;
	}
	write_due(allocations, sample->time);
	merged = throttle_offer(&allocations->throttle, &candidate->weighted, sample->total,
				account->pid, sample->time);
	if (merged)
		release_candidate(merged);
}

static void handle_alloc(void *state, const struct event *event)
{
	const struct jfrprof_alloc_record *alloc = (const void *)event->record;
	struct allocations *allocations = state;
	struct account account = account_of(event);
	struct weighted_event sample = {
		.time = alloc->header.time_ns,
		.size = alloc->bytes,
		.count = 1 + added_field(alloc, nr_thinned),
		.total = allocation_weight(alloc),
		.label = hash_combine((uintptr_t)event->stack, alloc->kind),
		.thread = event->thread->constant,
		.stack = event->stack,
		.allocation_class = allocation_class(alloc->kind),
	};

	if (allocations->throttled)
		hold_to_rate(allocations, &account, &sample);
	else
		shares_offer(allocations->shares, &kind, &account, &sample);
}

static void tick(void *state)
{
	struct allocations *allocations = state;

	write_due(allocations, recorder_now(allocations->recorder));
}

static void before_dump(void *state, bool last)
{
	struct allocations *allocations = state;

	(void)last;
	write_due(allocations, UINT64_MAX);
	shares_settle(allocations->shares);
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

int allocations_install(struct shares *shares, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_ALLOC] = handle_alloc,
		.configure = configure,
		.tick = tick,
		.before_dump = before_dump,
		.destroy = destroy,
	};
	struct recorder *recorder = shares_recorder(shares);
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;
	const struct jfr_pace *rate = &settings->event[JFR_ALLOCATION_SAMPLE].throttle;
	struct allocations *allocations;

	if (!jfr_settings_wants(settings, JFR_ALLOCATION_SAMPLE))
		return 0;
	allocations = mem_calloc(MEM_ALLOCATIONS, 1, sizeof(*allocations));
	if (allocations) {
		allocations->recorder = recorder;
		allocations->shares = shares;
		allocations->throttled = rate->kind == JFR_PACE_RATE;
		if (allocations->throttled)
			throttle_init(&allocations->throttle, MAX(rate->ns / rate->count, 1),
				      (uintptr_t)allocations);
	}
	if (!allocations || recorder_add_feature(recorder, &feature, allocations))
		return refuse(error, "cannot sample allocations: out of memory");
	return 0;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What recordings say beside their stacks: their origin, their quality and memory. */
#ifndef JFRPROF_REPORT_MODEL_FACTS_H
#define JFRPROF_REPORT_MODEL_FACTS_H

#include <stddef.h>
#include <stdint.h>

#include "jfr/stack_tally.h"
#include "report/model/view.h"

#define FACTS_MAX_TALLIES 32
#define FACTS_MAX_GAUGES 64
#define FACTS_MAX_LABELS 16
#define FACTS_MAX_UNREAD_TYPES 512

/* Counts by string id. Names that find no room share the last entry, whose name is 0. */
struct tallies {
	struct tally {
		uint32_t name;
		uint64_t count;
	} items[FACTS_MAX_TALLIES];
	size_t count;
};

/* A number of bytes that was read now and then. */
struct gauge {
	uint32_t name;
	uint64_t readings;
	int64_t first_ns, last_ns;
	uint64_t first, last, peak;
};

/* Zeroed, it is empty. uint32_t members are string ids. */
struct facts {
	int64_t start_ns, end_ns; /* of the recordings */
	int64_t from_ns, to_ns;	  /* the part of that which is reported */
	int64_t recorded_ns;	  /* without the time between recordings, or the steps of a clock */
	bool clock_went_back;
	uint64_t recordings, chunks, damaged_bytes;
	uint64_t repeated_events; /* that more than one input held, and that count once */
	uint32_t target, host, kernel, recorder;
	bool from_jvm;
	bool wall_is_sampled; /* by async-profiler, and not made up of CPU samples and stalls */
	uint32_t filter;      /* what it keeps, in words; 0 if all but for the range */
	uint32_t name;
	struct recording_label {
		uint32_t key, value;
	} labels[FACTS_MAX_LABELS];
	size_t label_count;

	/* Event types in others' recordings that no view shows. */
	struct unread_type {
		uint32_t name;
		bool has_stack;
		uint64_t events;
	} unread[FACTS_MAX_UNREAD_TYPES];
	size_t unread_count;

	bool is_growing;       /* a recorder is still writing one of the files */
	uint64_t broken_off;   /* recordings that end with no word from their recorder */
	int64_t broken_off_ns; /* when the last of them does */
	uint64_t backlog;      /* records that their recorders still held */

	bool enabled[VIEW_COUNT];	   /* in some chunk's settings */
	uint64_t filtered_out[VIEW_COUNT]; /* events */
	uint64_t shortest_period_ns, longest_period_ns;
	uint64_t interval_bytes[VIEW_COUNT]; /* between the samples of a view of memory, or 0 */
	bool allocation_sizes_unknown;
	bool period_unknown; /* so a nominal one was assumed */

	struct jfr_stack_tally stacks[STACK_VIEW_COUNT]; /* by event; for leaks, by block */
	bool stacks_off[VIEW_COUNT];			 /* in some chunk's settings */
	struct tallies truncations;			 /* by reason */
	struct tallies losses;				 /* by "event: reason" */
	struct tallies unmeasured; /* programs whose heap is not measured, by "name: reason" */
	bool samples_lost;
	bool from_perf_events;
	uint64_t unsampled_ns;
	uint32_t unsampled_reason;

	struct gauge resident, live_heap, own_total;
	struct gauge own[FACTS_MAX_GAUGES]; /* the profiler's memory by category */
	size_t own_count;
};

/* Whether a wait that shows no time spent waiting for a CPU had none. */
static inline bool facts_know_runnable(const struct facts *facts)
{
	return !facts->from_perf_events && !facts->from_jvm;
}

#endif

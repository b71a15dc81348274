/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files that turn events into a profile share. */
#ifndef JFRPROF_REPORT_LOAD_LOADER_H
#define JFRPROF_REPORT_LOAD_LOADER_H

#include "base/macros.h"
#include "jfr/read/parser.h"
#include "report/load/coverage.h"
#include "report/load/filter.h"
#include "report/load/stack_loader.h"
#include "report/model/profile.h"

/* Room for a setting, a reason or the name of a process. */
#define SHORT_TEXT 128

/* What holds for all chunks from one run of a recorder or of a JVM. */
struct recording {
	uint64_t key;		      /* the same in every file that has a part of it */
	int64_t session, start_ns;    /* of our recorder; 0 if unknown */
	uint32_t pid;		      /* a JVM's; our threads carry their own */
	uint64_t execution_period_ns; /* of jdk.ExecutionSample; 0 if unknown */
	uint64_t cpu_time_setting_ns; /* of jdk.CPUTimeSample; 0 unless set as a period */
	uint64_t shortest_sample_ns;  /* among its samplingPeriod fields */
	bool uses_cpu_time;
	struct async_settings {
		bool is_known, samples_wall, counts_events;
		uint64_t interval_ns, wall_ns, malloc_bytes;
	} async;		       /* async-profiler's */
	uint64_t alloc_interval_bytes; /* 0 if unknown */
	bool merges_allocations;       /* so a sample's weight does not tell its block's size */
	int64_t broken_off_ns;	       /* 0 unless its latest chunk breaks off */
	uint64_t backlog;	       /* at its latest flush */
};

struct profile_loader {
	struct profile *profile;
	struct catalog *catalog;
	const struct filter *filter;
	int64_t from_ns, to_ns; /* @to_ns is outside the range */
	struct covered_time covered;
	struct stack_loader stacks;

	struct jfr_parser *parser;
	bool input_is_growing;
	/* The number of the latest chunk that follows such a step, or 0. From then on, order counts. */
	uint64_t clock_set_back_at;
	struct jfr_parsed_chunk chunk;
	/* Format 1 gave no stack to an event whose walk failed at once, and the chunk has cut walks. */
	bool stackless_is_cut;
	struct recording recording;
	int64_t sized_ns, allocation_size; /* from the latest jfrprof.AllocationSize */

	struct map name_matches;    /* string -> 1 + what filter_match_name() says */
	struct map stack_verdicts;  /* stack -> 1 + whether it passes the filter */
	struct map user_stacks;	    /* stack -> the same without the kernel */
	struct map thread_verdicts; /* thread -> whether it passes the filter */
	struct map open_stalls;	    /* thread -> struct wait *, owned */
	struct map wakeups;	    /* load_wakeup_key() -> stack */
	struct map frame_evidence;  /* for kind_by_frames() */
	struct map live_histories;  /* a recording's key -> struct live_history *, owned */
	struct map deadlocks;	    /* a hash of a cycle -> how often it has come */
	int64_t dump_reason_ns;	    /* of the latest */
};

static inline struct facts *facts_of(struct profile_loader *loader)
{
	return &loader->profile->facts;
}

static inline bool load_in_range(const struct profile_loader *loader, int64_t time_ns)
{
	return time_ns >= loader->from_ns && time_ns < loader->to_ns;
}

/* A JVM's waits have no wakers, and do not add up to a thread's time. */
static inline bool load_has_own_stalls(const struct profile_loader *loader)
{
	return loader->profile->facts.enabled[VIEW_STALLS] && !loader->profile->facts.from_jvm;
}

static inline bool load_fills_wall(const struct profile_loader *loader)
{
	return loader->profile->keeps_wall && load_has_own_stalls(loader);
}

static inline uint64_t load_wakeup_key(const struct profile_loader *loader, uint32_t waker,
				       int64_t time_ns)
{
	return hash_combine(hash_u64(time_ns), catalog_thread(loader->catalog, waker)->tid);
}

/* How many events @event stands for, itself included. The bound keeps sums from overflowing. */
static inline uint64_t load_count(const struct jfr_item *event)
{
	return 1 + MIN((uint64_t)jfr_item_integer(event, "mergedCount"), UINT32_MAX);
}

/* load_constants.c: catalog ids for an event's fields. They set catalog->failed if memory runs out. */
uint32_t load_string(struct profile_loader *loader, const struct jfr_item *event,
		     const char *field);
uint32_t load_thread(struct profile_loader *loader, const struct jfr_item *event,
		     const char *field);
/* Of the field stackTrace. An event without frames gets the one frame "[no stack]". */
uint32_t load_stack(struct profile_loader *loader, const struct jfr_item *event);
/* The same with its kernel frames, even if the filter hides them. */
uint32_t load_whole_stack(struct profile_loader *loader, const struct jfr_item *event);
/* As load_stack() with lines, for a stack that is shown by itself. */
uint32_t load_exact_stack(struct profile_loader *loader, const struct jfr_item *event);
/* load_stack() for an event of @view. Counts the stack toward the share that is complete. */
uint32_t load_counted_stack(struct profile_loader *loader, const struct jfr_item *event,
			    enum view view);
/* The name of the class in @field, as Java spells it. */
uint32_t load_class_name(struct profile_loader *loader, const struct jfr_item *event,
			 const char *field);

/*
 * The rest return 0 or -errno. For each chunk, load_context() comes first. The finishing
 * functions add what only the end of the input settles, and free their state even on failure.
 */
int load_context(struct profile_loader *loader, const struct jfr_parsed_chunk *chunk);
void load_finish_recording(struct profile_loader *loader);
int load_facts(struct profile_loader *loader);
int load_samples(struct profile_loader *loader);

/* load_waits.c: handlers of the events that they are named after. */
int load_scope(void *loader, const struct jfr_item *event);
int load_stall(void *loader, const struct jfr_item *event);
int load_short_wait(void *loader, const struct jfr_item *event);
int load_java_wait(void *loader, const struct jfr_item *event);
int load_wakeup(void *loader, const struct jfr_item *event);
int load_title(void *loader, const struct jfr_item *event);
int load_finish_waits(struct profile_loader *loader);

/* count_waits.c. Whether a wait is idle shows only in later events, so it is counted later. */
int hold_wait(struct profile_loader *loader, const struct wait *wait);
int count_held_waits(struct profile_loader *loader);

/* load_wanted.c: whether the filter passes an event of @key's view and thread. Counts those that it does not. */
bool load_wanted(struct profile_loader *loader, const struct jfr_item *event, struct cell_key key,
		 int64_t start_ns, int64_t end_ns);
/* For a stack with its kernel frames, or 0 for none. */
bool load_stack_wanted(struct profile_loader *loader, uint32_t stack);

/* load_samples.c. They give @cell the stack of @event. */
int load_sample(struct profile_loader *loader, const struct jfr_item *event, struct cell cell);
int load_cpu_periods(struct profile_loader *loader, const struct jfr_item *event, uint64_t periods,
		     uint64_t period_ns);

/* load_others.c: what only a JDK or async-profiler writes. */
int load_others(struct profile_loader *loader);

/* load_incidents.c: handlers of the events that they are named after. */
int load_fatal_signal(void *loader, const struct jfr_item *event);
int load_handled_fault(void *loader, const struct jfr_item *event);
int load_process_exit(void *loader, const struct jfr_item *event);
int load_thread_stack(void *loader, const struct jfr_item *event);
int load_deadlock(void *loader, const struct jfr_item *event);
int load_dump_reason(void *loader, const struct jfr_item *event);
int load_warning(void *loader, const struct jfr_item *event);
void load_finish_incidents(struct profile_loader *loader);

/* load_live.c: handlers of the events of leaks and of resident pages. */
int load_live_allocation(void *loader, const struct jfr_item *event);
int load_old_object(void *loader, const struct jfr_item *event);
int load_unseen_free(void *loader, const struct jfr_item *event);
int load_leak_total(void *loader, const struct jfr_item *event);
int load_resident_pages(void *loader, const struct jfr_item *event);
int load_resident_total(void *loader, const struct jfr_item *event);
int load_process_memory(void *loader, const struct jfr_item *event);
void load_memory_point(struct profile_loader *loader, struct memory_series *series,
		       const struct jfr_item *event, const char *field);
/* For each chunk: even a recorder that has no such events outdates the reports of an earlier one. */
int load_begin_live(struct profile_loader *loader);
int load_finish_live(struct profile_loader *loader);

#endif

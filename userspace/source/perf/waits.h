/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stalls, from the records of context switches. A copy of the stack at every switch would cost far
 * too much, so the stack of a wait that is getting long is read while its thread is still away.
 */
#ifndef JFRPROF_SOURCE_PERF_WAITS_H
#define JFRPROF_SOURCE_PERF_WAITS_H

#include "source/perf/samples.h"

struct waits {
	struct tasks *tasks;
	void *event_room;
	__u64 *counters;
	struct jfrprof_config config; /* its stall threshold is 0 while stalls are off */
	LIST_HEAD(unread_list, perf_thread) unread; /* away, and their stacks not read yet */
	uint64_t random;
	bool is_unreliable; /* switches have been lost during this drain */

	/* A stall that is shorter than this is kept with a chance in proportion to its length. */
	uint64_t period_ns;
	uint64_t nr_sampled, round_began_ns;
};

void waits_init(struct waits *waits, struct tasks *tasks, void *event_room, __u64 *counters);
void waits_free(struct waits *waits);

/* Threads that were found in /proc, and have not switched since, may be away. Needs no drain. */
void waits_watch_new_threads(struct waits *waits);

/* The rest are for use during a drain. */

/* A SWITCH record, or the sample with the registers that comes just before a thread leaves. */
void waits_take_record(struct waits *waits, struct perf_thread *thread,
		       const struct perf_event_header *record);

/* With the buffers drained. Returns how soon it wants to be called again. */
uint64_t waits_look(struct waits *waits, bool at_all_threads);

/* Writes the stalls that are going on. Look at all threads, and drain again, before it. */
void waits_report_ongoing(struct waits *waits);

void waits_end_thread(struct waits *waits, struct perf_thread *thread);

#endif

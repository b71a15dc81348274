/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds waits that need a dump before they end, and sees to it that each wait gets only one. */
#ifndef JFRPROF_SERVICE_STUCK_THREADS_H
#define JFRPROF_SERVICE_STUCK_THREADS_H

#include "base/map.h"
#include "recorder/waiters.h"

struct stuck_threads {
	/* By thread id. */
	struct map dumped_waits;     /* the start of the latest that had its dump while it lasted */
	struct map dumped_deadlocks; /* the mutex */
};

#define STUCK_THREADS_INIT                                               \
	((struct stuck_threads){ .dumped_waits = MAP_INIT(MEM_RECORDER), \
				 .dumped_deadlocks = MAP_INIT(MEM_RECORDER) })

/* Both return whether there is one that has had no dump, and take it that one now follows. */
bool stuck_threads_take_deadlock(struct stuck_threads *stuck, const struct waiters *waiters);
/* Of the waits that began by @began_by_ns; with @skip_cycles, not of those in a cycle. */
bool stuck_threads_take_stall(struct stuck_threads *stuck, const struct waiters *waiters,
			      uint64_t began_by_ns, bool skip_cycles);

bool stuck_threads_had_dump(const struct stuck_threads *stuck, uint64_t thread_id,
			    uint64_t start_ns);

void stuck_threads_forget(struct stuck_threads *stuck, uint64_t thread_id);
void stuck_threads_free(struct stuck_threads *stuck);

#endif

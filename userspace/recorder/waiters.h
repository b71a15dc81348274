/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The threads that wait for a mutex or uninterruptibly, scan by scan, and the cycles among them. */
#ifndef JFRPROF_RECORDER_WAITERS_H
#define JFRPROF_RECORDER_WAITERS_H

#include "base/buffer.h"
#include "uapi/jfrprof.h"

struct waiter {
	struct jfrprof_waiter wait;
	uint64_t asleep_since_ns; /* or earlier */
	bool has_slept_through;	  /* since the scan before, with the same holder */

	struct waiter *holder; /* NULL unless that is waiting too */
	size_t cycle_length;   /* 0 unless following the holders leads back here */
	bool is_deadlocked;    /* the cycle is real, and not an effect of reading threads in turn */
	bool heads_cycle;      /* one member of each does */
	size_t visitor;
};

/* Zeroed, it is empty. */
struct waiters {
	ARRAY(struct waiter) list; /* by tid */
	uint64_t scanned_ns;
	bool has_cycle, has_deadlock;
};

/* Replaces the list by that of a new scan. A deadlock takes two to show. Returns 0 or -ENOMEM. */
int waiters_update(struct waiters *waiters, const struct jfrprof_waiter *waits, size_t count,
		   uint64_t now_ns);
struct waiter *waiters_find(const struct waiters *waiters, uint32_t tid);
void waiters_free(struct waiters *waiters);

#endif

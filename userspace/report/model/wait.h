/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One stretch that a thread spent waiting, or in a scope, and the kinds of thing that it waits for. */
#ifndef JFRPROF_REPORT_MODEL_WAIT_H
#define JFRPROF_REPORT_MODEL_WAIT_H

#include <stdbool.h>
#include <stdint.h>

/* Where a trail of waits ends. */
enum cause_kind {
	CAUSE_CPU,
	CAUSE_IO,
	CAUSE_SLEEP,
	CAUSE_RUN_QUEUE,
	CAUSE_DEADLOCK,
	CAUSE_OUTSIDE, /* an interrupt, or a thread that was not recorded */
	CAUSE_UNKNOWN,
	CAUSE_KIND_COUNT
};

/* A new kind needs only its row in wait_kinds[]. */
enum wait_kind {
	WAIT_UNKNOWN, /* the file does not say, or names a kind that is newer than this program */
	WAIT_CPU,
	WAIT_QUOTA,
	WAIT_LOCK,
	WAIT_CONDITION,
	WAIT_IO,
	WAIT_SOCKET,
	WAIT_POLL,
	WAIT_SLEEP,
	WAIT_CHILD,
	WAIT_STOPPED,
	WAIT_KERNEL,
	WAIT_OTHER,
	WAIT_GIL,
	WAIT_KIND_COUNT
};

struct wait_kind_info {
	const char *name;   /* as a recording has it */
	const char *object; /* completes "waited 3 ms" */
	bool can_be_idle;
	bool can_await_reply;  /* as well as work */
	bool is_own_cause;     /* its waker, if any, only brings the news */
	enum cause_kind cause; /* of a wait that no thread ended */
};

extern const struct wait_kind_info wait_kinds[WAIT_KIND_COUNT];
extern const char *const cause_kind_names[CAUSE_KIND_COUNT];

enum wait_kind wait_kind_named(const char *name);

enum wait_sort {
	SORT_STALL,
	SORT_SHORT, /* a sample of those under the threshold; all of its weight is @merged_ns */
	SORT_SCOPE,
	SORT_SERIES, /* never in a history; see series.h */
};

/* Why a wait is not idle. */
enum wait_concern {
	CONCERN_NONE,
	CONCERN_KIND,
	CONCERN_IN_SCOPE,
	CONCERN_BUSY_WAKER, /* it waited for the outcome of another thread's work */
	CONCERN_WAITED_FOR, /* another thread waits behind it */
};

/* Times are since the epoch and not clipped. Threads, stacks and strings are the catalog's ids. */
struct wait {
	int64_t start_ns, end_ns;
	int64_t runnable_ns; /* at its end */
	/* The other waits that it stands for: their number and time, and when they were. */
	uint64_t merged_count;
	int64_t merged_ns, merged_from_ns, merged_to_ns;
	uint64_t lock; /* an address, or 0 */
	uint32_t tid;  /* a number, which outlasts a rename */
	uint32_t thread, stack;
	uint32_t waker, waker_stack, holder;
	uint32_t label; /* the name of its kind, or else its state; a scope's name */
	uint32_t state;
	uint8_t sort, kind, concern;
	bool is_ongoing : 1;
	bool is_signalled : 1; /* a signal ended it, and not what it waited for */
	bool is_remainder : 1; /* only a weight: no wait was at this time */
	bool is_head : 1;      /* of a stall whose wait for a CPU is held apart, with the count */
	bool is_wanted : 1;    /* by the filter */
	bool is_counted : 1;   /* in the profile */
};

static inline int64_t wait_length(const struct wait *wait)
{
	return wait->end_ns - wait->start_ns;
}

static inline int64_t wait_woken_at(const struct wait *wait)
{
	return wait->end_ns - wait->runnable_ns;
}

static inline bool wait_is_idle(const struct wait *wait)
{
	return wait->concern == CONCERN_NONE;
}

/* The thread that @wait was waiting for, or 0. */
static inline uint32_t wait_awaited_thread(const struct wait *wait)
{
	if (wait_kinds[wait->kind].is_own_cause)
		return 0;
	/* A child's end comes as a signal too. */
	return wait->holder ?: wait->is_signalled && wait->kind != WAIT_CHILD ? 0 : wait->waker;
}

static inline int64_t time_in_common(int64_t start_ns, int64_t end_ns, int64_t from_ns,
				     int64_t to_ns)
{
	int64_t length =
		(end_ns < to_ns ? end_ns : to_ns) - (start_ns > from_ns ? start_ns : from_ns);

	return length > 0 ? length : 0;
}

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/waiters.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

/*
 * A time-out ends a cycle, and some programs lock a mutex twice to wait for another thread to
 * unlock it. So these two count only after a while.
 */
#define DOUBTFUL_CYCLE_NS (3 * NSEC_PER_SEC)

static int by_tid(const void *left, const void *right)
{
	const struct waiter *a = left, *b = right;

	return (a->wait.tid > b->wait.tid) - (a->wait.tid < b->wait.tid);
}

struct waiter *waiters_find(const struct waiters *waiters, uint32_t tid)
{
	const struct waiter key = { .wait.tid = tid };

	if (!tid || !waiters->list.count)
		return NULL;
	return bsearch(&key, waiters->list.items, waiters->list.count, sizeof(key), by_tid);
}

static struct waiter follow_on(const struct waiter *before, const struct jfrprof_waiter *wait,
			       uint64_t now_ns)
{
	struct waiter waiter = { .wait = *wait, .asleep_since_ns = now_ns };

	if (before && before->wait.thread_id == wait->thread_id &&
	    before->wait.nr_switches == wait->nr_switches) {
		waiter.asleep_since_ns = before->asleep_since_ns;
		waiter.has_slept_through = before->wait.holder_tid == wait->holder_tid;
	}
	if (wait->start_ns)
		waiter.asleep_since_ns = MIN(wait->start_ns, waiter.asleep_since_ns);
	return waiter;
}

static bool is_stuck(const struct waiter *member, uint64_t now_ns)
{
	bool is_doubtful = member->holder == member || member->wait.flags & JFRPROF_WAITER_TIMED;

	return member->has_slept_through &&
	       (!is_doubtful || now_ns >= member->asleep_since_ns + DOUBTFUL_CYCLE_NS);
}

/*
 * A scan reads one thread after another, so busy threads can seem to form a cycle. If all slept
 * from one scan to the next, though, each was read while its holder could release nothing.
 */
static void mark_cycle(struct waiters *waiters, struct waiter *head, uint64_t now_ns)
{
	struct waiter *member = head;
	bool is_deadlocked = true;
	size_t length = 0;

	do {
		is_deadlocked &= is_stuck(member, now_ns);
		length++;
	} while ((member = member->holder) != head);
	do {
		member->cycle_length = length;
		member->is_deadlocked = is_deadlocked;
	} while ((member = member->holder) != head);
	head->heads_cycle = waiters->has_cycle = true;
	waiters->has_deadlock |= is_deadlocked;
}

/* Each waits for one holder, so a walk that meets its own trail has found a cycle. */
static void find_cycles(struct waiters *waiters, uint64_t now_ns)
{
	struct waiter *items = waiters->list.items;

	for (size_t i = 0; i < waiters->list.count; i++)
		items[i].holder = waiters_find(waiters, items[i].wait.holder_tid);
	for (size_t i = 0; i < waiters->list.count; i++) {
		struct waiter *waiter = &items[i];

		for (; waiter && !waiter->visitor; waiter = waiter->holder)
			waiter->visitor = i + 1;
		if (waiter && waiter->visitor == i + 1)
			mark_cycle(waiters, waiter, now_ns);
	}
}

int waiters_update(struct waiters *waiters, const struct jfrprof_waiter *waits, size_t count,
		   uint64_t now_ns)
{
	struct waiters next = { .scanned_ns = now_ns };

	if (array_reserve(&next.list, count, MEM_RECORDER))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		next.list.items[next.list.count++] =
			follow_on(waiters_find(waiters, waits[i].tid), &waits[i], now_ns);
	if (count)
		qsort(next.list.items, count, sizeof(*next.list.items), by_tid);
	waiters_free(waiters);
	*waiters = next;
	find_cycles(waiters, now_ns);
	return 0;
}

void waiters_free(struct waiters *waiters)
{
	array_free(&waiters->list, MEM_RECORDER);
	*waiters = (struct waiters){ 0 };
}

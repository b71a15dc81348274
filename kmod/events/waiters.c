// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "arch/x86_64/machine.h"
#include "core/compat.h"
#include "events/blocked.h"
#include "events/waiters.h"

#define FUTEX_TIMEOUT_ARGUMENT 3

/* Kept here until the round is over, so that no page fault is taken under its locks. */
struct listing {
	u32 capacity, count;
	struct jfrprof_waiter waiters[];
};

static bool is_uninterruptible(const struct task_struct *task)
{
	return (READ_ONCE(task->__state) & TASK_IDLE) == TASK_UNINTERRUPTIBLE;
}

/* Returns whether the thread is one to list. Context: RCU. */
static bool describe(struct jfrprof_remote *remote, struct jfrprof_waiter *waiter,
		     struct jfrprof_stall_record *wait)
{
	struct task_struct *task = jfrprof_remote_begin(remote);

	if (!task || task_is_running(task) || jfrprof_never_in_user_space(task))
		return false;
	jfrprof_describe_absent(remote, task, wait);
	*waiter = (struct jfrprof_waiter){
		.thread_id = remote->thread->identity.thread_id,
		.start_ns = wait->start_ns,
		.nr_switches = remote->switches,
		.lock = wait->kind == JFRPROF_WAIT_LOCK ? wait->lock_address : 0,
		.tid = task_pid_nr_ns(task, remote->session->pid_ns),
	};
	if (waiter->lock && jfrprof_system_call_of(task).arguments[FUTEX_TIMEOUT_ARGUMENT])
		waiter->flags = JFRPROF_WAITER_TIMED;
	return waiter->lock || is_uninterruptible(task);
}

static int list_thread(struct jfrprof_remote *remote)
{
	struct listing *listing = remote->context;
	struct jfrprof_stall_record wait;
	struct jfrprof_waiter waiter;
	bool is_waiter;

	rcu_read_lock();
	is_waiter = describe(remote, &waiter, &wait);
	rcu_read_unlock();
	if (!is_waiter)
		return 0;
	jfrprof_find_holder(remote, &wait);
	waiter.holder_tid = wait.holder_tid;
	if (!jfrprof_remote_is_still_absent(remote))
		return 0;
	if (listing->count < listing->capacity)
		listing->waiters[listing->count] = waiter;
	listing->count++;
	return 0;
}

int jfrprof_list_waiters(struct jfrprof_session *session, struct jfrprof_list_waiters *request)
{
	const u32 capacity = min_t(u32, request->capacity, JFRPROF_MAX_WAITERS);
	struct listing *listing;
	const size_t size = struct_size(listing, waiters, capacity);
	int err;

	listing = jfrprof_alloc(&session->memory, JFRPROF_MEMORY_SESSION, size, GFP_KERNEL);
	if (!listing)
		return -ENOMEM;
	listing->capacity = capacity;
	err = jfrprof_remote_look(session, list_thread, listing);
	request->out_nr_waiters = min_t(u32, listing->count, JFRPROF_MAX_WAITERS);
	if (!err && copy_to_user(u64_to_user_ptr(request->waiters), listing->waiters,
				 flex_array_size(listing, waiters, min(listing->count, capacity))))
		err = -EFAULT;
	jfrprof_free(&session->memory, JFRPROF_MEMORY_SESSION, listing, size);
	return err;
}

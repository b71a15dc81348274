// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/delay.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "arch/x86_64/machine.h"
#include "events/blocked.h"
#include "events/stall.h"
#include "events/title.h"
#include "events/wait_kind.h"
#include "stack/code_copy.h"
#include "stack/event_with_stack.h"
#include "stack/return_probes.h"
#include "track/user_memory.h"
#include "track/snapshot.h"
#include "track/space.h"

/* A target can hold its mmap lock for ever. Naps between tries: for one use, and for a round. */
#define MAX_NAPS 4
#define MAX_NAPS_PER_ROUND 100

/* The record is put together here, since copying the stack may sleep. */
struct draft {
	struct jfrprof_stall_record stall;
	struct jfrprof_stack stack;
};

static struct jfrprof_pending *pending_of(struct draft *draft)
{
	return (void *)(draft->stack.frames + draft->stack.nr_kernel);
}

static unsigned long switch_count(const struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

/* Whether @thread has stayed off the CPU since its switch count was @switches. Context: RCU. */
static bool still_off_cpu(const struct jfrprof_thread *thread, unsigned long switches)
{
	const struct task_struct *task = READ_ONCE(thread->task);

	/* Earlier reads of the task first. The scheduler counts a switch, then clears on_cpu. */
	smp_rmb();
	return task && !smp_load_acquire(&task->on_cpu) && switch_count(task) == switches;
}

/* Fills in what needs no sleep. Returns whether @thread is stalled. Context: RCU. */
static bool begin_draft(struct jfrprof_session *session, struct jfrprof_thread *thread,
			struct jfrprof_space *space, struct draft *draft, unsigned long *switches)
{
	struct task_struct *task = READ_ONCE(thread->task);
	struct jfrprof_stack_extent extent = {};
	struct jfrprof_pending *pending;
	enum jfrprof_user_mode mode;

	if (!task || !jfrprof_thread_recorded(thread))
		return false;
	*switches = switch_count(task);
	if (!still_off_cpu(thread, *switches) ||
	    !jfrprof_stall_describe(session, thread, task, !task_is_running(task), ktime_get_ns(),
				    &draft->stall))
		return false;
	draft->stall.thread_id = thread->identity.thread_id;
	draft->stall.flags |= JFRPROF_STALL_ONGOING;
	jfrprof_classify_ongoing_wait(task, &draft->stall);
	draft->stack = (struct jfrprof_stack){ .end = JFRPROF_STACK_NOT_TAKEN };
	if (!jfrprof_wants_stack(session, JFRPROF_RECORD_STALL))
		return true;
	if (jfrprof_session_has(session, JFRPROF_CONFIG_KERNEL_FRAMES))
		draft->stack.nr_kernel = jfrprof_kernel_frames_of(task, draft->stack.frames);

	pending = pending_of(draft);
	*pending = (struct jfrprof_pending){ .flags = JFRPROF_PENDING_LEAF_ONLY };
	mode = space && READ_ONCE(task->mm) == space->mm ?
		       jfrprof_user_registers(task, &pending->registers) :
		       JFRPROF_USER_NONE;
	draft->stack.end = mode ? JFRPROF_STACK_NEEDS_TABLE : JFRPROF_STACK_NO_USER;
	if (mode == JFRPROF_USER_64_BIT) {
		extent = jfrprof_stack_extent(task, space->mm,
					      pending->registers.gpr[JFRPROF_REG_SP],
					      session->stack_copy_bytes);
		pending->flags = extent.capped ? JFRPROF_PENDING_BYTES_CAPPED : 0;
	}
	pending->address = extent.start;
	pending->nr_bytes = extent.length;
	return true;
}

/* Returns whether the mmap lock is worth another try. */
static bool nap(struct jfrprof_session *session, unsigned int *naps)
{
	if (*naps >= MAX_NAPS || session->blocked.naps >= MAX_NAPS_PER_ROUND)
		return false;
	++*naps;
	session->blocked.naps++;
	usleep_range(1000, 2000);
	return true;
}

/* Context: holds the mmap lock. The caller's reclaim_mutex keeps the snapshot from being freed. */
static void copy_code(struct jfrprof_session *session, struct jfrprof_space *space,
		      struct jfrprof_pending *pending)
{
	const struct jfrprof_snapshot *snapshot = rcu_dereference_raw(space->snapshot);

	pending->flags |= JFRPROF_PENDING_HAS_CODE;
	jfrprof_copy_code(pending, pending->bytes, NULL, pending->bytes + pending->nr_bytes,
			  jfrprof_code_copy_room(session, snapshot), snapshot, space->mm);
}

/* If this returns true, unlock_memory() must follow. */
static bool lock_memory(struct jfrprof_session *session, struct mm_struct *mm)
{
	unsigned int naps = 0;

	if (!mmget_not_zero(mm))
		return false;
	do {
		if (mmap_read_trylock(mm))
			return true;
	} while (nap(session, &naps));
	mmput_async(mm);
	return false;
}

static void unlock_memory(struct mm_struct *mm)
{
	mmap_read_unlock(mm);
	mmput_async(mm);
}

static bool copy_stack(struct jfrprof_session *session, struct jfrprof_space *space,
		       struct jfrprof_pending *pending)
{
	if (!lock_memory(session, space->mm))
		return false;
	pending->nr_bytes = jfrprof_copy_from_mm(space->mm, pending->bytes, pending->address,
						 pending->nr_bytes);
	copy_code(session, space, pending);
	unlock_memory(space->mm);
	return true;
}

/* The reader walks with these mappings, which no walk of ours has checked, so they must be new. */
static bool refresh_once(struct jfrprof_session *session, struct jfrprof_space *space)
{
	unsigned int naps = 0;
	int err;

	if (space->blocked.round != session->blocked.round) {
		do {
			err = jfrprof_snapshot_rebuild(session, space->mm, space->account,
						       &space->snapshot);
		} while (err == -EBUSY && nap(session, &naps));
		space->blocked.round = session->blocked.round;
		space->blocked.refreshed = !err;
	}
	return space->blocked.refreshed;
}

/* Context: interrupts off, which keeps the task. */
static void restore_probed_returns(const struct jfrprof_thread *thread, struct draft *draft)
{
	const struct task_struct *task = READ_ONCE(thread->task);
	struct jfrprof_pending *pending = pending_of(draft);

	if (task && draft->stack.end == JFRPROF_STACK_NEEDS_TABLE)
		jfrprof_restore_probed_copy(task, (u64 *)pending->bytes, pending->address,
					    pending->nr_bytes);
}

/* Context: interrupts off. */
static int write_draft(struct jfrprof_session *session, struct jfrprof_thread *thread,
		       struct jfrprof_space *space, struct draft *draft)
{
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_pending *pending = pending_of(draft);
	u32 size = (void *)pending - (void *)draft;
	void *room;

	if (!jfrprof_thread_announce_slow(session, thread, READ_ONCE(thread->task),
					  JFRPROF_FILL_DEFINITIONS))
		return -ENOSPC;
	if (draft->stack.end == JFRPROF_STACK_NEEDS_TABLE) {
		const struct jfrprof_code_copy *code = (void *)pending->bytes + pending->nr_bytes;

		if (jfrprof_space_report_few_mappings(session, space, JFRPROF_FILL_DEFINITIONS))
			return -ENOSPC;
		size += sizeof(*pending) + pending->nr_bytes +
			struct_size(code, lines, code->nr_lines);
	}
	/* A low fill, since an ongoing stall can be reported after a drain, and a sample cannot. */
	room = jfrprof_record_reserve(cpu, size, JFRPROF_FILL_STACK_BYTES);
	if (!room)
		return -ENOSPC;
	memcpy(room, draft, size);
	jfrprof_record_commit(cpu, JFRPROF_RECORD_STALL, sizeof(draft->stall), size);
	return 0;
}

static void find_holder(struct jfrprof_session *session, const struct jfrprof_thread *thread,
			struct jfrprof_space *space, struct jfrprof_stall_record *stall)
{
	struct task_struct *task;
	pid_t owner;

	if (stall->kind != JFRPROF_WAIT_LOCK || !stall->lock_address || !space ||
	    !lock_memory(session, space->mm))
		return;
	owner = jfrprof_mutex_owner(space->mm, stall->lock_address);
	unlock_memory(space->mm);
	rcu_read_lock();
	task = READ_ONCE(thread->task);
	if (task)
		jfrprof_name_holder(session, task, owner, stall);
	rcu_read_unlock();
}

static void report_title_once(struct jfrprof_session *session, const struct jfrprof_thread *thread,
			      struct jfrprof_space *space)
{
	if (!jfrprof_session_has(session, JFRPROF_CONFIG_TITLES) || !space || !thread->known ||
	    space->blocked.title_round == session->blocked.round)
		return;
	space->blocked.title_round = session->blocked.round;
	if (!lock_memory(session, space->mm))
		return;
	jfrprof_report_title(session, thread, space, space->mm);
	unlock_memory(space->mm);
}

static int report_thread(struct jfrprof_session *session, struct jfrprof_thread *thread,
			 struct draft *draft)
{
	/* The caller's reclaim_mutex keeps the space from being freed. */
	struct jfrprof_space *space = rcu_dereference_raw(thread->space);
	unsigned long switches;
	bool stalled;
	int err = 0;

	rcu_read_lock();
	stalled = begin_draft(session, thread, space, draft, &switches);
	rcu_read_unlock();
	if (!stalled)
		return 0;
	find_holder(session, thread, space, &draft->stall);
	if (draft->stack.end == JFRPROF_STACK_NEEDS_TABLE &&
	    !(refresh_once(session, space) && copy_stack(session, space, pending_of(draft))))
		draft->stack.end = JFRPROF_STACK_UNREADABLE;
	if (draft->stack.end == JFRPROF_STACK_NEEDS_TABLE &&
	    jfrprof_space_report_mappings(session, space, JFRPROF_FILL_DEFINITIONS))
		return -ENOSPC;
	local_irq_disable();
	restore_probed_returns(thread, draft);
	/* If the thread has run meanwhile, the copy is stale, and write_stall() had the stall. */
	if (still_off_cpu(thread, switches))
		err = write_draft(session, thread, space, draft);
	local_irq_enable();
	if (!err)
		report_title_once(session, thread, space);
	return err;
}

static int report_threads(struct jfrprof_session *session, struct draft *draft)
{
	struct jfrprof_thread *thread;
	int bucket, err;

	jfrprof_for_each_thread(session, bucket, thread) {
		if (thread->blocked_round == session->blocked.round)
			continue;
		if (fatal_signal_pending(current))
			return -EINTR;
		if (!jfrprof_thread_report_waits(session, thread))
			return -ENOSPC;
		err = report_thread(session, thread, draft);
		if (err)
			return err;
		thread->blocked_round = session->blocked.round;
		cond_resched();
	}
	return 0;
}

int jfrprof_report_blocked(struct jfrprof_session *session, u32 flags)
{
	size_t size = sizeof(struct draft) + JFRPROF_MAX_KERNEL_FRAMES * sizeof(u64) +
		      sizeof(struct jfrprof_pending) + session->stack_copy_bytes +
		      jfrprof_most_code_bytes(session);
	struct draft *draft =
		jfrprof_alloc(&session->memory, JFRPROF_MEMORY_SESSION, size, GFP_KERNEL);
	int err = -ESHUTDOWN;

	if (!draft)
		return -ENOMEM;
	/* Once stopped, nothing clears the task pointers of threads that die. */
	mutex_lock(&session->control_mutex);
	if (!session->stopped) {
		if (!(flags & JFRPROF_BLOCKED_CONTINUE)) {
			session->blocked.round++;
			session->blocked.naps = 0;
		}
		mutex_lock(&session->reclaim_mutex);
		err = report_threads(session, draft);
		mutex_unlock(&session->reclaim_mutex);
	}
	mutex_unlock(&session->control_mutex);
	jfrprof_free(&session->memory, JFRPROF_MEMORY_SESSION, draft, size);
	return err;
}

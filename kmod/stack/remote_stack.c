// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/delay.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "arch/x86_64/machine.h"
#include "arch/x86_64/user_words.h"
#include "stack/code_copy.h"
#include "stack/event_with_stack.h"
#include "stack/remote_stack.h"
#include "stack/return_probes.h"
#include "stack/runtime_walk.h"
#include "track/snapshot.h"
#include "track/space.h"
#include "track/user_memory.h"

/* A target can hold its mmap lock for ever. Naps between tries: for one use, and for a round. */
#define MAX_NAPS 4
#define MAX_NAPS_PER_ROUND 100

static struct jfrprof_pending *pending_of(struct jfrprof_stack *stack)
{
	return (void *)(stack->frames + stack->nr_kernel + stack->nr_user);
}

static unsigned long switch_count(const struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

bool jfrprof_remote_is_still_absent(const struct jfrprof_remote *remote)
{
	const struct task_struct *task;
	bool is_absent;

	rcu_read_lock();
	task = READ_ONCE(remote->thread->task);
	/* Earlier reads of the task first. The scheduler counts a switch, then clears on_cpu. */
	smp_rmb();
	is_absent =
		task && !smp_load_acquire(&task->on_cpu) && switch_count(task) == remote->switches;
	rcu_read_unlock();
	return is_absent;
}

struct task_struct *jfrprof_remote_begin(struct jfrprof_remote *remote)
{
	struct task_struct *task = READ_ONCE(remote->thread->task);

	if (!task || !jfrprof_thread_recorded(remote->thread))
		return NULL;
	remote->space = rcu_dereference(remote->thread->space);
	remote->switches = switch_count(task);
	return jfrprof_remote_is_still_absent(remote) ? task : NULL;
}

void jfrprof_remote_take_registers(struct jfrprof_remote *remote, struct task_struct *task,
				   enum jfrprof_record_type type)
{
	struct jfrprof_session *session = remote->session;
	struct jfrprof_space *space = remote->space;
	struct jfrprof_stack *stack = remote->stack;
	struct jfrprof_stack_extent extent = {};
	struct jfrprof_pending *pending;
	enum jfrprof_user_mode mode;

	*stack = (struct jfrprof_stack){ .end = JFRPROF_STACK_NOT_TAKEN };
	if (!jfrprof_wants_stack(session, type))
		return;
	if (jfrprof_session_has(session, JFRPROF_CONFIG_KERNEL_FRAMES))
		stack->nr_kernel = jfrprof_kernel_frames_of(task, stack->frames);

	pending = pending_of(stack);
	*pending = (struct jfrprof_pending){ .flags = JFRPROF_PENDING_LEAF_ONLY };
	mode = space && READ_ONCE(task->mm) == space->mm ?
		       jfrprof_user_registers(task, &pending->registers) :
		       JFRPROF_USER_NONE;
	stack->end = mode ? JFRPROF_STACK_NEEDS_TABLE : JFRPROF_STACK_NO_USER;
	if (mode == JFRPROF_USER_64_BIT) {
		extent = jfrprof_stack_extent(task, space->mm,
					      pending->registers.gpr[JFRPROF_REG_SP],
					      session->stack_copy_bytes);
		pending->flags = extent.capped ? JFRPROF_PENDING_BYTES_CAPPED : 0;
	}
	remote->thread_pointer = mode == JFRPROF_USER_64_BIT ? jfrprof_thread_pointer(task) : 0;
	pending->address = extent.start;
	pending->nr_bytes = extent.length;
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

bool jfrprof_remote_lock_memory(const struct jfrprof_remote *remote)
{
	unsigned int naps = 0;

	if (!remote->space || !mmget_not_zero(remote->space->mm))
		return false;
	do {
		if (mmap_read_trylock(remote->space->mm))
			return true;
	} while (nap(remote->session, &naps));
	mmput_async(remote->space->mm);
	return false;
}

void jfrprof_remote_unlock_memory(const struct jfrprof_remote *remote)
{
	mmap_read_unlock(remote->space->mm);
	mmput_async(remote->space->mm);
}

/* They all wait for the reader, behind a gap. Context: holds the mmap lock. */
static void add_interpreted_frames(const struct jfrprof_remote *remote)
{
	const struct jfrprof_runtime_walk walk = {
		.session = remote->session,
		.thread = remote->thread,
		.runtime = jfrprof_runtime_of(remote->session, remote->space),
		.buffers = remote->runtime,
		.space_id = remote->space->id,
		.thread_pointer = remote->thread_pointer,
		.mm = remote->space->mm,
		.fill = JFRPROF_FILL_EMITTED,
	};
	struct jfrprof_stack *stack = remote->stack;
	const struct jfrprof_pending pending = *pending_of(stack);
	u64 *frames = stack->frames + stack->nr_kernel;
	unsigned int count;

	if (!walk.runtime.layout)
		return;
	count = jfrprof_walk_runtime(&walk, frames + 1, remote->session->max_depth - 1);
	frames[0] = JFRPROF_MARK_GAP;
	stack->nr_user = count ? count + 1 : 0;
	*pending_of(stack) = pending;
}

/* The round's reclaim_mutex keeps the snapshot from being freed. */
static bool copy_stack(const struct jfrprof_remote *remote)
{
	struct jfrprof_pending *pending;
	struct mm_struct *mm = remote->space->mm;
	const struct jfrprof_snapshot *snapshot;

	if (!jfrprof_remote_lock_memory(remote))
		return false;
	add_interpreted_frames(remote);
	pending = pending_of(remote->stack);
	snapshot = rcu_dereference_raw(remote->space->snapshot);
	pending->nr_bytes =
		jfrprof_copy_from_mm(mm, pending->bytes, pending->address, pending->nr_bytes);
	pending->flags |= JFRPROF_PENDING_HAS_CODE;
	jfrprof_copy_code(pending, pending->bytes, NULL, pending->bytes + pending->nr_bytes,
			  jfrprof_code_copy_room(remote->session, snapshot), snapshot, mm);
	jfrprof_remote_unlock_memory(remote);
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
static void restore_probed_returns(const struct jfrprof_remote *remote)
{
	const struct task_struct *task = READ_ONCE(remote->thread->task);
	struct jfrprof_pending *pending = pending_of(remote->stack);

	if (task && remote->stack->end == JFRPROF_STACK_NEEDS_TABLE)
		jfrprof_restore_probed_copy(task, (u64 *)pending->bytes, pending->address,
					    pending->nr_bytes);
}

/* Context: interrupts off. */
static int write_record(const struct jfrprof_remote *remote, enum jfrprof_record_type type,
			const void *record, u16 body)
{
	struct jfrprof_session *session = remote->session;
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_pending *pending = pending_of(remote->stack);
	u32 stack_size = (void *)pending - (void *)remote->stack;
	struct jfrprof_event *event;

	if (!jfrprof_thread_announce_slow(session, remote->thread, READ_ONCE(remote->thread->task),
					  JFRPROF_FILL_DEFINITIONS))
		return -ENOSPC;
	if (remote->stack->end == JFRPROF_STACK_NEEDS_TABLE) {
		const struct jfrprof_code_copy *code = (void *)pending->bytes + pending->nr_bytes;

		if (jfrprof_space_report_few_mappings(session, remote->space,
						      JFRPROF_FILL_DEFINITIONS))
			return -ENOSPC;
		stack_size += sizeof(*pending) + pending->nr_bytes +
			      struct_size(code, lines, code->nr_lines);
	}
	/* A low fill, since this record can be written after a drain, and a sample cannot. */
	event = jfrprof_record_reserve(cpu, body + stack_size, JFRPROF_FILL_STACK_BYTES);
	if (!event)
		return -ENOSPC;
	memcpy((void *)event, record, body);
	event->thread_id = remote->thread->identity.thread_id;
	memcpy((void *)event + body, remote->stack, stack_size);
	jfrprof_record_commit(cpu, type, body, body + stack_size);
	return 0;
}

int jfrprof_remote_write(struct jfrprof_remote *remote, enum jfrprof_record_type type,
			 const void *record, u16 body)
{
	struct jfrprof_session *session = remote->session;
	struct jfrprof_stack *stack = remote->stack;
	int err = -EAGAIN;

	if (stack->end == JFRPROF_STACK_NEEDS_TABLE &&
	    !(refresh_once(session, remote->space) && copy_stack(remote)))
		stack->end = JFRPROF_STACK_UNREADABLE;
	if (stack->end == JFRPROF_STACK_NEEDS_TABLE &&
	    jfrprof_space_report_mappings(session, remote->space, JFRPROF_FILL_DEFINITIONS))
		return -ENOSPC;
	local_irq_disable();
	restore_probed_returns(remote);
	if (jfrprof_remote_is_still_absent(remote))
		err = write_record(remote, type, record, body);
	local_irq_enable();
	return err;
}

/* Only a round with stacks marks the threads that it has finished with. */
static int visit_threads(struct jfrprof_remote *remote, jfrprof_visitor *visit)
{
	struct jfrprof_session *session = remote->session;
	struct jfrprof_thread *thread;
	int bucket, err;

	jfrprof_for_each_thread(session, bucket, thread) {
		if (remote->stack && thread->blocked_round == session->blocked.round)
			continue;
		if (fatal_signal_pending(current))
			return -EINTR;
		remote->thread = thread;
		err = visit(remote);
		if (err)
			return err;
		if (remote->stack)
			thread->blocked_round = session->blocked.round;
		cond_resched();
	}
	return 0;
}

static int go_round(struct jfrprof_remote *remote, bool continuing, jfrprof_visitor *visit)
{
	struct jfrprof_session *session = remote->session;
	int err = -ESHUTDOWN;

	/* Once stopped, nothing clears the task pointers of threads that die. */
	mutex_lock(&session->control_mutex);
	if (!session->stopped) {
		if (!continuing) {
			session->blocked.round += !!remote->stack;
			session->blocked.naps = 0;
		}
		mutex_lock(&session->reclaim_mutex);
		err = visit_threads(remote, visit);
		mutex_unlock(&session->reclaim_mutex);
	}
	mutex_unlock(&session->control_mutex);
	return err;
}

int jfrprof_remote_round(struct jfrprof_session *session, bool continuing, jfrprof_visitor *visit)
{
	const size_t size = sizeof(struct jfrprof_runtime_buffers) + sizeof(struct jfrprof_stack) +
			    (JFRPROF_MAX_KERNEL_FRAMES + session->max_depth) * sizeof(u64) +
			    sizeof(struct jfrprof_pending) + session->stack_copy_bytes +
			    jfrprof_most_code_bytes(session);
	struct jfrprof_remote remote = { .session = session };
	int err;

	remote.runtime = jfrprof_alloc(&session->memory, JFRPROF_MEMORY_SESSION, size, GFP_KERNEL);
	if (!remote.runtime)
		return -ENOMEM;
	remote.stack = (void *)remote.runtime->words;
	err = go_round(&remote, continuing, visit);
	jfrprof_free(&session->memory, JFRPROF_MEMORY_SESSION, remote.runtime, size);
	return err;
}

int jfrprof_remote_look(struct jfrprof_session *session, jfrprof_visitor *visit, void *context)
{
	struct jfrprof_remote remote = { .session = session, .context = context };

	return go_round(&remote, false, visit);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/smp.h>

#include "events/blocked.h"
#include "events/thread_stacks.h"
#include "stack/event_with_stack.h"

/* A thread that switches all the time can slip away from both ways of taking its stack. */
#define MAX_TRIES 256

static const struct jfrprof_event_kind running_kind = {
	.type = JFRPROF_RECORD_THREAD_STACK,
	.size = sizeof(struct jfrprof_thread_stack_record),
	.fill = JFRPROF_FILL_SAMPLES,
	.kernel_part = JFRPROF_KERNEL_PART_INTERRUPTED,
	.lost = JFRPROF_COUNT_THREAD_STACKS_LOST,
};

struct interruption {
	const struct jfrprof_remote *remote;
	int err;
};

/* Context: interrupts off, on the CPU that the thread was last seen on. */
static void report_if_running(void *data)
{
	const struct jfrprof_thread_stack_record record = { .flags = JFRPROF_THREAD_STACK_RUNNING };
	struct interruption *interruption = data;
	struct jfrprof_cpu *cpu = this_cpu_ptr(interruption->remote->session->cpus);
	u64 now = ktime_get_ns();

	if (cpu->running != interruption->remote->thread)
		return;
	/* It can wait for a drain, after which a pending stack has room for its bytes. */
	interruption->err = -ENOSPC;
	if (!jfrprof_record_has_room(cpu, sizeof(record), JFRPROF_FILL_THINNING))
		return;
	interruption->err = 0;
	jfrprof_event_write(cpu, &running_kind, &record, 0, 1, &now);
}

/* This and the next fail with EAGAIN if the thread is not, or does not stay, where they need it. */
static int report_running(struct jfrprof_remote *remote)
{
	struct interruption interruption = { remote, -EAGAIN };
	const struct task_struct *task;
	int number = -1;

	rcu_read_lock();
	task = READ_ONCE(remote->thread->task);
	if (task && READ_ONCE(task->on_cpu))
		number = task_cpu(task);
	rcu_read_unlock();
	if (number >= 0)
		smp_call_function_single(number, report_if_running, &interruption, true);
	return interruption.err;
}

static int report_absent(struct jfrprof_remote *remote)
{
	struct jfrprof_thread_stack_record record;
	struct jfrprof_stall_record wait;
	struct task_struct *task;

	rcu_read_lock();
	task = jfrprof_remote_begin(remote);
	if (task) {
		jfrprof_describe_absent(remote, task, &wait);
		jfrprof_remote_take_registers(remote, task, JFRPROF_RECORD_THREAD_STACK);
	}
	rcu_read_unlock();
	if (!task)
		return -EAGAIN;
	/* A thread that has been woken waits for a CPU now, whatever it waited for before. */
	if (wait.runnable_ns && wait.state != JFRPROF_STALL_RUNNABLE)
		wait = (struct jfrprof_stall_record){ .kind = JFRPROF_WAIT_CPU };
	jfrprof_find_holder(remote, &wait);
	record = (struct jfrprof_thread_stack_record){ .state = wait.state,
						       .kind = wait.kind,
						       .lock_address = wait.lock_address,
						       .holder_tid = wait.holder_tid };
	memcpy(record.holder_name, wait.holder_name, sizeof(record.holder_name));
	return jfrprof_remote_write(remote, JFRPROF_RECORD_THREAD_STACK, &record, sizeof(record));
}

static int report_thread(struct jfrprof_remote *remote)
{
	int tries, err = -EAGAIN;

	for (tries = 0; err == -EAGAIN && tries < MAX_TRIES; tries++) {
		if (!jfrprof_thread_recorded(remote->thread))
			return 0;
		err = report_running(remote);
		if (err == -EAGAIN)
			err = report_absent(remote);
	}
	if (err != -EAGAIN)
		return err;
	jfrprof_count(remote->session, THREAD_STACKS_LOST, 1);
	return 0;
}

int jfrprof_report_threads(struct jfrprof_session *session, u32 flags)
{
	return jfrprof_remote_round(session, flags & JFRPROF_BLOCKED_CONTINUE, report_thread);
}

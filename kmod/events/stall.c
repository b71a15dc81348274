// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/pid_namespace.h>

#include "core/compat.h"
#include "events/stall.h"
#include "stack/event_with_stack.h"

static const struct jfrprof_event_kind stall_kind = {
	.type = JFRPROF_RECORD_STALL,
	.size = sizeof(struct jfrprof_stall_record),
	.fill = JFRPROF_FILL_FREES, /* any target can make them, so they yield to samples */
	.kernel_part = JFRPROF_KERNEL_PART_INTERRUPTED,
	.lost = JFRPROF_COUNT_STALLS_LOST,
};

static enum jfrprof_stall_state sleep_state(const struct task_struct *task)
{
	unsigned int state = READ_ONCE(task->__state);

	if (task->in_iowait)
		return JFRPROF_STALL_IO;
	if ((state & (__TASK_STOPPED | __TASK_TRACED | TASK_FROZEN)) || task->frozen)
		return JFRPROF_STALL_STOPPED;
	if ((state & TASK_UNINTERRUPTIBLE) && !(state & TASK_NOLOAD))
		return JFRPROF_STALL_UNINTERRUPTIBLE;
	return JFRPROF_STALL_SLEEPING;
}

/* sched_waking can fire before the task has switched out; the latest waking wins. */
void jfrprof_on_waking(void *data, struct task_struct *task)
{
	struct jfrprof_session *session = data;
	struct jfrprof_thread *thread = jfrprof_thread_find(session, task);
	struct jfrprof_absence *absence;

	if (!thread)
		return;
	absence = &thread->absence;
	WRITE_ONCE(absence->woken_at, ktime_get_ns());
	absence->sleep_state = sleep_state(task);
	/* In an interrupt, current is only a bystander. */
	absence->has_waker = in_task() && current->pid && current != task;
	if (!absence->has_waker)
		return;
	jfrprof_copy_name(absence->waker_name, current);
	jfrprof_copy_name(absence->waker_process_name,
			  pid_alive(current) ? current->group_leader : current);
	if (likely(session->pid_ns == &init_pid_ns)) {
		absence->waker_pid = current->tgid;
		absence->waker_tid = current->pid;
	} else {
		absence->waker_pid = task_tgid_nr_ns(current, session->pid_ns);
		absence->waker_tid = task_pid_nr_ns(current, session->pid_ns);
	}
}

static void describe_waking(const struct jfrprof_absence *absence, u64 woken_at, u64 now,
			    struct jfrprof_stall_record *record)
{
	record->state = absence->sleep_state;
	record->runnable_ns = now - clamp(woken_at, record->start_ns, now);
	if (!absence->has_waker)
		return;
	record->flags |= JFRPROF_STALL_HAS_WAKER;
	record->waker_pid = absence->waker_pid;
	record->waker_tid = absence->waker_tid;
	memcpy(record->waker_name, absence->waker_name, JFRPROF_COMM_SIZE);
	memcpy(record->waker_process_name, absence->waker_process_name, JFRPROF_COMM_SIZE);
}

bool jfrprof_stall_describe(const struct jfrprof_session *session,
			    const struct jfrprof_thread *thread, const struct task_struct *task,
			    bool asleep, u64 now, struct jfrprof_stall_record *record)
{
	const struct jfrprof_absence *absence = &thread->absence;
	u64 threshold = jfrprof_stall_threshold(session), woken_at = READ_ONCE(absence->woken_at);
	u64 watched =
		max(READ_ONCE(absence->watched_since), READ_ONCE(session->stalls.watched_since));
	u64 left_at = READ_ONCE(absence->left_at), start = max(left_at, watched);
	bool seen_leaving = left_at >= watched;

	if (!threshold || now < start || now - start < threshold ||
	    jfrprof_never_in_user_space(task))
		return false;
	*record = (struct jfrprof_stall_record){
		.start_ns = start,
		.duration_ns = now - start,
		.flags = seen_leaving ? 0 : JFRPROF_STALL_BEGAN_EARLIER,
	};
	if (seen_leaving && absence->left_runnable) {
		record->runnable_ns = record->duration_ns;
	} else if (asleep) {
		record->state = sleep_state(task);
	} else if (woken_at >= watched) {
		describe_waking(absence, woken_at, now, record);
	} else {
		/* No waking was seen, so the thread was never asleep. */
		record->runnable_ns = record->duration_ns;
	}
	return true;
}

static bool within_rate(struct jfrprof_session *session, u64 now)
{
	u32 limit = READ_ONCE(session->config.stalls_per_second), second = now / NSEC_PER_SEC;
	s64 old = atomic64_read(&session->stalls.window), new;

	if (!limit)
		return true;
	do {
		/* Another CPU may be a moment ahead, in the next second already. */
		new = upper_32_bits(old) >= second ? old + 1 : (s64)second << 32 | 1;
		if (lower_32_bits(new) > limit)
			return false;
	} while (!atomic64_try_cmpxchg(&session->stalls.window, &old, new));
	return true;
}

/* Defers the record: this runs under the run-queue lock, and before @task is current. */
void jfrprof_stall_queue(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
			 struct task_struct *task, u64 now)
{
	struct jfrprof_stall_record record;

	if (!jfrprof_stall_describe(cpu->session, thread, task, false, now, &record))
		return;
	if (!within_rate(cpu->session, now)) {
		cpu->counters[JFRPROF_COUNT_STALLS_LIMITED]++;
		return;
	}
	if (cpu->stall.thread)
		cpu->counters[JFRPROF_COUNT_STALLS_LOST]++;
	cpu->stall.thread = thread;
	cpu->stall.record = record;
	irq_work_queue(&cpu->stall.work);
}

/* Context: a hard interrupt, as soon as the incoming thread enables them. */
static void write_stall(struct irq_work *work)
{
	struct jfrprof_cpu *cpu = container_of(work, struct jfrprof_cpu, stall.work);
	const struct jfrprof_thread *stalled = cpu->stall.thread;
	u64 now = ktime_get_ns();

	cpu->stall.thread = NULL;
	if (!stalled)
		return;
	if (stalled != cpu->running)
		cpu->counters[JFRPROF_COUNT_STALLS_LOST]++;
	else if (jfrprof_target_still_covers_current(cpu->session))
		jfrprof_event_write(cpu, &stall_kind, &cpu->stall.record, 0, 1, &now);
}

void jfrprof_stall_init(struct jfrprof_cpu *cpu)
{
	cpu->stall.work = IRQ_WORK_INIT_HARD(write_stall);
}

void jfrprof_stall_sync(struct jfrprof_cpu *cpu)
{
	irq_work_sync(&cpu->stall.work);
}

void jfrprof_stalls_watch_from_now(struct jfrprof_session *session)
{
	WRITE_ONCE(session->stalls.watched_since, ktime_get_ns());
}

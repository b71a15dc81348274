// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/netdevice.h>
#include <linux/pid_namespace.h>

#include "arch/x86_64/machine.h"
#include "arch/x86_64/quick_clock.h"
#include "core/compat.h"
#include "events/stall.h"
#include "events/stall_choice.h"
#include "events/title.h"
#include "events/waking.h"
#include "stack/event_with_stack.h"

static const struct jfrprof_event_kind wakeup_kind = {
	.type = JFRPROF_RECORD_WAKEUP,
	.size = sizeof(struct jfrprof_wakeup_record),
	.fill = JFRPROF_FILL_EMITTED,
	.lost = JFRPROF_COUNT_WAKEUPS_LOST,
};

/* Every waking of a target pays for this, so it keeps only what cannot be found out later. */
static __always_inline void note_waker(struct jfrprof_absence *absence)
{
	absence->waker_tid = current->pid;
	memcpy(absence->waker_name, current->comm, JFRPROF_COMM_SIZE);
}

static void note_stall_waker(const struct jfrprof_session *session, struct jfrprof_absence *absence)
{
	const bool is_initial = session->pid_ns == &init_pid_ns;

	absence->stall_waker.at = absence->woken_at;
	absence->stall_waker.exits = current->flags & PF_EXITING;
	absence->stall_waker.pid =
		is_initial ? current->tgid : task_tgid_nr_ns(current, session->pid_ns);
	absence->stall_waker.tid =
		is_initial ? current->pid : task_pid_nr_ns(current, session->pid_ns);
	jfrprof_copy_name(absence->stall_waker.process_name,
			  pid_alive(current) ? current->group_leader : current);
}

/* The process of a waker that is gone has no id, and that thread's name. */
static void look_up_waker(const struct jfrprof_session *session,
			  const struct jfrprof_absence *absence,
			  struct jfrprof_stall_record *record)
{
	struct task_struct *waker;

	rcu_read_lock();
	waker = pid_task(find_pid_ns(absence->waker_tid, &init_pid_ns), PIDTYPE_PID);
	if (waker && pid_alive(waker)) {
		record->waker_pid = task_tgid_nr_ns(waker, session->pid_ns);
		record->waker_tid = task_pid_nr_ns(waker, session->pid_ns);
		jfrprof_copy_name(record->waker_process_name, waker->group_leader);
	} else {
		record->waker_tid = session->pid_ns == &init_pid_ns ? absence->waker_tid : 0;
		memcpy(record->waker_process_name, record->waker_name, JFRPROF_COMM_SIZE);
	}
	rcu_read_unlock();
}

void jfrprof_describe_waker(const struct jfrprof_session *session,
			    const struct jfrprof_absence *absence, const struct task_struct *task,
			    struct jfrprof_stall_record *record)
{
	if (!absence->waker_tid || absence->waker_tid == task->pid)
		return;
	record->flags |= JFRPROF_STALL_HAS_WAKER;
	memcpy(record->waker_name, absence->waker_name, JFRPROF_COMM_SIZE - 1);
	if (absence->stall_waker.at != READ_ONCE(absence->woken_at)) {
		look_up_waker(session, absence, record);
		return;
	}
	record->waker_pid = absence->stall_waker.pid;
	record->waker_tid = absence->stall_waker.tid;
	memcpy(record->waker_process_name, absence->stall_waker.process_name, JFRPROF_COMM_SIZE);
}

/*
 * A packet to this machine goes through the CPU's backlog, which a soft interrupt delivers before
 * the sender's system call returns. On the way out of a hard interrupt it delivers others' packets.
 */
static bool is_delivering_backlog(void)
{
	return in_serving_softirq() && !in_hardirq() && !in_nmi() &&
	       test_bit(NAPI_STATE_SCHED, &this_cpu_ptr(&softnet_data)->backlog.state) &&
	       jfrprof_system_call_of(current).number >= 0;
}

/* Wakings that follow each other with interrupts off have one stack, and share a record. */
static void queue_wakeup(struct jfrprof_cpu *cpu, struct jfrprof_absence *absence, u64 length)
{
	struct jfrprof_wakeup_record *record = &cpu->stall.wakeup;

	if (cpu->stall.waker == cpu->running) {
		WRITE_ONCE(absence->woken_at, record->woken_ns);
		absence->stall_waker.at = record->woken_ns;
		record->waited_ns = max(record->waited_ns, length);
		return;
	}
	cpu->counters[JFRPROF_COUNT_WAKEUPS_LOST] += !!cpu->stall.waker;
	cpu->stall.waker = cpu->running;
	record->woken_ns = absence->woken_at;
	record->waited_ns = length;
	irq_work_queue(&cpu->stall.work);
}

static noinline void on_long_wait_ending(struct jfrprof_session *session,
					 struct jfrprof_thread *thread)
{
	const struct task_struct *task = READ_ONCE(thread->task);
	struct jfrprof_absence *absence = &thread->absence;
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	u64 now = absence->woken_at, start;

	if (absence->waker_tid)
		note_stall_waker(session, absence);
	/* Until on_cpu is clear, the absence is an earlier one. Pairs with finish_task()'s release. */
	if (!task || !jfrprof_session_has(session, JFRPROF_CONFIG_WAKEUPS) ||
	    smp_load_acquire(&task->on_cpu) || !jfrprof_thread_recorded(thread) ||
	    jfrprof_never_in_user_space(task))
		return;
	start = jfrprof_absence_start(session, absence);
	if (now < start || now - start < jfrprof_stall_threshold(session) || !irqs_disabled())
		return;
	if (!absence->waker_tid) {
		if (!is_delivering_backlog())
			return;
		absence->packet_woke_at = now;
	}
	if (!jfrprof_would_choose_stall(session, thread, now - start, now))
		return;
	if (!absence->waker_tid) {
		/* This takes a walk, so only stalls that will be written pay for it. */
		if (jfrprof_is_below_interrupt())
			return;
		note_waker(absence);
		note_stall_waker(session, absence);
	}
	if (cpu->running && READ_ONCE(cpu->running->task) == current && current->mm &&
	    !jfrprof_never_in_user_space(current))
		queue_wakeup(cpu, absence, now - start);
}

/* sched_waking can fire before the task has switched out; the latest waking wins. */
void jfrprof_on_waking(void *data, struct task_struct *task)
{
	struct jfrprof_session *session = data;
	struct jfrprof_thread *thread = jfrprof_thread_find(session, task);
	struct jfrprof_absence *absence;
	u64 now;

	if (!thread)
		return;
	absence = &thread->absence;
	absence->task_state = READ_ONCE(task->__state);
	/* In an interrupt, current is only a bystander. */
	if (likely(in_task()))
		note_waker(absence);
	else
		absence->waker_tid = 0;
	if (unlikely(!jfrprof_quick_clock_read(&this_cpu_ptr(session->cpus)->clock, &now)))
		now = ktime_get_ns();
	WRITE_ONCE(absence->woken_at, now);
	/* Only a hint, so a stale or torn value does no harm: the rest reads them again. */
	if (unlikely(now - absence->left_at >= session->config.stall_threshold_ns))
		on_long_wait_ending(session, thread);
}

void jfrprof_write_wakeup(struct jfrprof_cpu *cpu)
{
	struct jfrprof_thread *waker = cpu->stall.waker;
	u64 now;

	cpu->stall.waker = NULL;
	if (!waker)
		return;
	now = ktime_get_ns();
	if (waker != cpu->running)
		cpu->counters[JFRPROF_COUNT_WAKEUPS_LOST]++;
	else if (jfrprof_target_still_covers_current(cpu->session) &&
		 jfrprof_event_write(cpu, &wakeup_kind, &cpu->stall.wakeup, 0, 1, &now))
		jfrprof_report_current_title(cpu);
}

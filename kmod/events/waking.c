// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/netdevice.h>
#include <linux/pid_namespace.h>

#include "arch/x86_64/machine.h"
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

static noinline void translate_waker(const struct jfrprof_session *session,
				     struct jfrprof_absence *absence)
{
	absence->waker_pid = task_tgid_nr_ns(current, session->pid_ns);
	absence->waker_tid = task_pid_nr_ns(current, session->pid_ns);
}

/* The names are cut to end in a NUL only if a record needs them. */
static __always_inline void note_waker(const struct jfrprof_session *session,
				       struct jfrprof_absence *absence)
{
	const struct task_struct *leader = pid_alive(current) ? current->group_leader : current;

	absence->waker_flags = current->flags;
	memcpy(absence->waker_name, current->comm, JFRPROF_COMM_SIZE);
	memcpy(absence->waker_process_name, leader->comm, JFRPROF_COMM_SIZE);
	absence->waker_pid = current->tgid;
	absence->waker_tid = current->pid;
	if (unlikely(session->pid_ns != &init_pid_ns))
		translate_waker(session, absence);
}

/* In an interrupt, current is only a bystander. */
static __always_inline bool current_is_waker(const struct task_struct *task)
{
	return in_task() && current->pid && current != task;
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
					 struct jfrprof_thread *thread, struct task_struct *task)
{
	struct jfrprof_absence *absence = &thread->absence;
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	u64 now = absence->woken_at, start;

	/* Until on_cpu is clear, the absence is an earlier one. Pairs with finish_task()'s release. */
	if (!jfrprof_session_has(session, JFRPROF_CONFIG_WAKEUPS) ||
	    smp_load_acquire(&task->on_cpu) || !jfrprof_thread_recorded(thread) ||
	    jfrprof_never_in_user_space(task))
		return;
	start = jfrprof_absence_start(session, absence);
	if (now < start || now - start < jfrprof_stall_threshold(session) || !irqs_disabled())
		return;
	if (!absence->has_waker) {
		if (!is_delivering_backlog())
			return;
		absence->packet_woke_at = now;
	}
	if (!jfrprof_would_choose_stall(session, thread, now - start, now))
		return;
	if (!absence->has_waker) {
		/* This takes a walk, so only stalls that will be written pay for it. */
		if (jfrprof_is_below_interrupt())
			return;
		absence->has_waker = true;
		note_waker(session, absence);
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
	now = ktime_get_ns();
	WRITE_ONCE(absence->woken_at, now);
	absence->sleep_state = jfrprof_sleep_state(task);
	absence->has_waker = current_is_waker(task);
	if (absence->has_waker)
		note_waker(session, absence);
	if (unlikely(now - READ_ONCE(absence->left_at) >= jfrprof_stall_threshold(session)))
		on_long_wait_ending(session, thread, task);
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

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stalls: the times that a thread stays off the CPU for longer than the threshold. */
#ifndef JFRPROF_KMOD_EVENTS_STALL_H
#define JFRPROF_KMOD_EVENTS_STALL_H

#include "track/thread.h"

/* 0 while stalls are off. */
static inline u64 jfrprof_stall_threshold(const struct jfrprof_session *session)
{
	/* Before stalls.watched_since. Pairs with the release in store_config(). */
	return smp_load_acquire(&session->config.stall_threshold_ns);
}

/* For a thread that is recorded again: the time that it was not is no stall. */
static inline void jfrprof_stall_watch_thread(struct jfrprof_thread *thread)
{
	WRITE_ONCE(thread->absence.watched_since, ktime_get_ns());
}

/* Context: the scheduler's probe, as is the next. */
static inline void jfrprof_stall_begin(struct jfrprof_thread *thread, bool runnable, u64 now)
{
	thread->absence.left_at = now;
	thread->absence.left_runnable = runnable;
}

void jfrprof_stall_queue(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
			 struct task_struct *task, u64 now);

static inline void jfrprof_stall_end(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
				     struct task_struct *task, u64 threshold, u64 now)
{
	if (unlikely(now - thread->absence.left_at >= threshold))
		jfrprof_stall_queue(cpu, thread, task, now);
	WRITE_ONCE(thread->absence.woken_at, 0);
}

/*
 * Describes @thread's absence up to @now, and returns whether it is a stall. @asleep says that
 * nothing has woken the thread yet. Context: RCU, or interrupts off.
 */
bool jfrprof_stall_describe(const struct jfrprof_session *session,
			    const struct jfrprof_thread *thread, const struct task_struct *task,
			    bool asleep, u64 now, struct jfrprof_stall_record *record);

/* Context: the sched_waking probe, under the scheduler's locks. */
void jfrprof_on_waking(void *session, struct task_struct *task);
void jfrprof_stall_init(struct jfrprof_cpu *cpu);

/* Waits until the stall that @cpu has queued, if any, is written. Context: may sleep. */
void jfrprof_stall_sync(struct jfrprof_cpu *cpu);
/* Call it before the threshold goes from 0 to another value: no stall starts earlier. */
void jfrprof_stalls_watch_from_now(struct jfrprof_session *session);

#endif

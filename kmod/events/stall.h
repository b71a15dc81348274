/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The times that a thread stays off the CPU: stalls from the threshold on, short waits below it. */
#ifndef JFRPROF_KMOD_EVENTS_STALL_H
#define JFRPROF_KMOD_EVENTS_STALL_H

#include "core/compat.h"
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

/* No wait is counted from before the time that it could be watched. */
static inline u64 jfrprof_absence_start(const struct jfrprof_session *session,
					const struct jfrprof_absence *absence)
{
	return max3(READ_ONCE(absence->left_at), READ_ONCE(absence->watched_since),
		    READ_ONCE(session->stalls.watched_since));
}

/* @state may date from @task's waking: only the task clears in_iowait and frozen, once it runs. */
static inline enum jfrprof_stall_state jfrprof_sleep_state_of(const struct task_struct *task,
							      unsigned int state)
{
	if (likely(state == TASK_INTERRUPTIBLE && !task->in_iowait && !task->frozen))
		return JFRPROF_STALL_SLEEPING;
	if (task->in_iowait)
		return JFRPROF_STALL_IO;
	/* First, since the parent of a vfork() passes for frozen while it waits. */
	if ((state & TASK_UNINTERRUPTIBLE) && !(state & TASK_NOLOAD))
		return JFRPROF_STALL_UNINTERRUPTIBLE;
	if ((state & (__TASK_STOPPED | __TASK_TRACED | TASK_FROZEN)) || task->frozen)
		return JFRPROF_STALL_STOPPED;
	return JFRPROF_STALL_SLEEPING;
}

static inline enum jfrprof_stall_state jfrprof_sleep_state(const struct task_struct *task)
{
	return jfrprof_sleep_state_of(task, READ_ONCE(task->__state));
}

/* A try for an interpreter's lock that begins this soon after the last continues its wait. */
#define JFRPROF_RETRY_NS NSEC_PER_MSEC

/* Context: the scheduler's probe, as are the next five. */
bool jfrprof_stall_is_retry(const struct jfrprof_session *session, struct jfrprof_thread *thread,
			    struct task_struct *task, bool runnable, u64 now);

static __always_inline void jfrprof_stall_leave(struct jfrprof_absence *absence,
						const struct task_struct *task, bool runnable,
						u64 now)
{
	absence->left_at = now;
	if (!runnable)
		absence->leaving = JFRPROF_LEFT_ASLEEP;
	else if (unlikely(jfrprof_is_throttled(task)))
		absence->leaving = JFRPROF_LEFT_THROTTLED;
	else
		absence->leaving = JFRPROF_LEFT_RUNNABLE;
}

static inline void jfrprof_stall_begin(const struct jfrprof_session *session,
				       struct jfrprof_thread *thread, struct task_struct *task,
				       bool runnable, u64 now)
{
	if (!thread->absence.gave_up_at ||
	    !jfrprof_stall_is_retry(session, thread, task, runnable, now))
		jfrprof_stall_leave(&thread->absence, task, runnable, now);
}

/* Ends a wait that surely needs no record. For any other it changes nothing, and fails. */
static __always_inline bool jfrprof_stall_end_quietly(struct jfrprof_absence *absence, u64 now)
{
	const u64 length = now - absence->left_at, total = absence->short_lane.total + length;

	/* One comparison serves every threshold, and the tries for an interpreter's lock. */
	if (unlikely(length >= JFRPROF_MIN_STALL_NS || total >= absence->short_lane.due))
		return false;
	absence->short_lane.total = total;
	WRITE_ONCE(absence->woken_at, 0);
	return true;
}

void jfrprof_stall_queue(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
			 struct task_struct *task, u64 now);

static inline void jfrprof_stall_end(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
				     struct task_struct *task, u64 now)
{
	if (jfrprof_stall_end_quietly(&thread->absence, now))
		return;
	jfrprof_stall_queue(cpu, thread, task, now);
	WRITE_ONCE(thread->absence.woken_at, 0);
}

/*
 * Describes @thread's absence up to @now, and returns whether it is a stall. @asleep says that
 * nothing has woken the thread yet. Its kind is left to events/wait_kind.h.
 * Context: RCU, or interrupts off.
 */
bool jfrprof_stall_describe(const struct jfrprof_session *session,
			    const struct jfrprof_thread *thread, const struct task_struct *task,
			    bool asleep, u64 now, struct jfrprof_stall_record *record);

void jfrprof_stall_init(struct jfrprof_cpu *cpu);

/* Waits until the stall that @cpu has queued, if any, is written. Context: may sleep. */
void jfrprof_stall_sync(struct jfrprof_cpu *cpu);
/* Call it before the threshold goes from 0 to another value: no stall starts earlier. */
void jfrprof_stalls_watch_from_now(struct jfrprof_session *session);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a thread waits for, from the system call that it is in, and who holds its lock. */
#ifndef JFRPROF_KMOD_EVENTS_WAIT_KIND_H
#define JFRPROF_KMOD_EVENTS_WAIT_KIND_H

#include "core/state.h"

/*
 * Both fill in the kind and the lock of a @record that has its state. The first is for the stall
 * that the current thread has just ended, and names the holder too. Context: interrupts off.
 */
void jfrprof_classify_ended_wait(struct jfrprof_session *session,
				 struct jfrprof_stall_record *record, bool waker_exits);
/* @task is not running. Context: RCU, in a task that holds no mmap lock. */
void jfrprof_classify_ongoing_wait(struct task_struct *task, struct jfrprof_stall_record *record);

/* After either, for the wait that is for an interpreter's lock. Context: RCU, or interrupts off. */
void jfrprof_classify_runtime_wait(const struct jfrprof_session *session,
				   const struct jfrprof_thread *thread, struct task_struct *task,
				   struct jfrprof_stall_record *record);

/*
 * The id that the mutex at @address gives for its owner, as its process numbers threads; or 0.
 * Context: holds @mm's mmap lock, or for the current process passes NULL with interrupts off.
 */
pid_t jfrprof_mutex_owner(struct mm_struct *mm, unsigned long address);
/* Names @owner as the holder, if it is a live thread of @waiter's process. Context: RCU. */
void jfrprof_name_holder(const struct jfrprof_session *session, struct task_struct *waiter,
			 pid_t owner, struct jfrprof_stall_record *record);

#endif

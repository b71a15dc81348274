/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Visiting all of a session's threads, and taking the stack of one that is off the CPU. Nothing
 * stops such a thread from running, so what was read of it counts only if it has not run since.
 */
#ifndef JFRPROF_KMOD_STACK_REMOTE_STACK_H
#define JFRPROF_KMOD_STACK_REMOTE_STACK_H

#include "track/thread.h"

/* One visit. The round's reclaim_mutex keeps the thread and its space from being freed. */
struct jfrprof_remote {
	struct jfrprof_session *session;
	struct jfrprof_thread *thread;
	struct jfrprof_space
		*space; /* may be NULL; set by jfrprof_remote_begin(), as is the next */
	unsigned long switches;
	struct jfrprof_stack *stack; /* put together here, since copying it may sleep */
	struct jfrprof_runtime_buffers *runtime;
	unsigned long thread_pointer;
	void *context;
};

/* Returns 0 to go on to the next thread, or the error that ends the round. Context: may sleep. */
typedef int jfrprof_visitor(struct jfrprof_remote *remote);

/*
 * Visits each thread; with @continuing, only those that the round before did not finish with. Both
 * fail with ESHUTDOWN once the session is stopped. Context: may sleep.
 */
int jfrprof_remote_round(struct jfrprof_session *session, bool continuing, jfrprof_visitor *visit);
/* The same for a visitor that takes no stack. It may come between the parts of a round. */
int jfrprof_remote_look(struct jfrprof_session *session, jfrprof_visitor *visit, void *context);

/* The thread's task, if it is recorded and off the CPU. Context: RCU, as for the next. */
struct task_struct *jfrprof_remote_begin(struct jfrprof_remote *remote);
void jfrprof_remote_take_registers(struct jfrprof_remote *remote, struct task_struct *task,
				   enum jfrprof_record_type type);
bool jfrprof_remote_is_still_absent(const struct jfrprof_remote *remote);

/* Tries the space's mmap lock for a while. If it returns true, the unlock must follow. */
bool jfrprof_remote_lock_memory(const struct jfrprof_remote *remote);
void jfrprof_remote_unlock_memory(const struct jfrprof_remote *remote);

/*
 * Copies the stack, and writes it after @record, which starts as struct jfrprof_event does. Fails
 * with ENOSPC, or with EAGAIN if the thread has run. Context: may sleep.
 */
int jfrprof_remote_write(struct jfrprof_remote *remote, enum jfrprof_record_type type,
			 const void *record, u16 body);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waits that have not ended, such as a deadlock's. */
#ifndef JFRPROF_KMOD_EVENTS_BLOCKED_H
#define JFRPROF_KMOD_EVENTS_BLOCKED_H

#include "stack/remote_stack.h"

/* Context: may sleep. */
int jfrprof_report_blocked(struct jfrprof_session *session, u32 flags);

/*
 * Says what a thread that is off the CPU waits for. @wait has times only if that is a stall.
 * Context: RCU, after jfrprof_remote_begin() has given @task.
 */
void jfrprof_describe_absent(const struct jfrprof_remote *remote, struct task_struct *task,
			     struct jfrprof_stall_record *wait);
/* Adds the holder, if @wait is for a mutex that names one. Context: may sleep. */
void jfrprof_find_holder(const struct jfrprof_remote *remote, struct jfrprof_stall_record *wait);

#endif

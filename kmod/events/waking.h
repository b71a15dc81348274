/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who ends a wait, and where that thread is as it does. */
#ifndef JFRPROF_KMOD_EVENTS_WAKING_H
#define JFRPROF_KMOD_EVENTS_WAKING_H

#include "track/thread.h"

/* Context: the sched_waking probe, under the scheduler's locks. */
void jfrprof_on_waking(void *session, struct task_struct *task);

/* Writes the WAKEUP record that @cpu has queued, if any. Context: the irq_work of events/stall.c. */
void jfrprof_write_wakeup(struct jfrprof_cpu *cpu);

/* Fills in who has woken @task, whose absence this is, if a thread has. Context: any. */
void jfrprof_describe_waker(const struct jfrprof_session *session,
			    const struct jfrprof_absence *absence, const struct task_struct *task,
			    struct jfrprof_stall_record *record);

#endif

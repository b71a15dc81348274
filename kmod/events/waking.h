/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who ends a wait, and where that thread is as it does. */
#ifndef JFRPROF_KMOD_EVENTS_WAKING_H
#define JFRPROF_KMOD_EVENTS_WAKING_H

#include "core/state.h"

/* Context: the sched_waking probe, under the scheduler's locks. */
void jfrprof_on_waking(void *session, struct task_struct *task);

/* Writes the WAKEUP record that @cpu has queued, if any. Context: the irq_work of events/stall.c. */
void jfrprof_write_wakeup(struct jfrprof_cpu *cpu);

#endif

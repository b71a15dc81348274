/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CPU-time sampling: the scheduler's probe, and a timer on each CPU. */
#ifndef JFRPROF_KMOD_EVENTS_SAMPLER_H
#define JFRPROF_KMOD_EVENTS_SAMPLER_H

#include "core/state.h"

void jfrprof_sampler_init(struct jfrprof_cpu *cpu);
/* Context: on that CPU with interrupts off, or before the session has a target. */
void jfrprof_sampler_allow(struct jfrprof_cpu *cpu);
/* Context: on that CPU with interrupts off. */
void jfrprof_sampler_forbid(struct jfrprof_cpu *cpu);

/* Context: holds the run-queue lock, so it never allocates, wakes or takes a lock of ours. */
void jfrprof_on_switch(void *session, bool preempt, struct task_struct *prev,
		       struct task_struct *next, unsigned int prev_state);

/*
 * Does for running threads what a switch-in does, since a thread that is alone on its CPU never
 * switches. Context: _resync() may sleep; _resync_here() has interrupts off.
 */
void jfrprof_sampler_resync(struct jfrprof_session *session);
void jfrprof_sampler_resync_here(void *session);

#endif

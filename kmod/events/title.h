/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The titles that processes give themselves, by writing over their first argument. */
#ifndef JFRPROF_KMOD_EVENTS_TITLE_H
#define JFRPROF_KMOD_EVENTS_TITLE_H

#include "track/thread.h"

/*
 * Writes a TITLE record if @space has a new title. The reader must know @thread.
 * Context: holds @mm's mmap lock, or for the current process passes NULL with interrupts off.
 */
void jfrprof_report_title(struct jfrprof_session *session, const struct jfrprof_thread *thread,
			  struct jfrprof_space *space, struct mm_struct *mm);
/* The same for cpu->running, after one of its records. Context: interrupts off. */
void jfrprof_report_current_title(struct jfrprof_cpu *cpu);

#endif

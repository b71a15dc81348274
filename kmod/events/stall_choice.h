/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which waits get a record, and what each then weighs. Context: the scheduler's probes. */
#ifndef JFRPROF_KMOD_EVENTS_STALL_CHOICE_H
#define JFRPROF_KMOD_EVENTS_STALL_CHOICE_H

#include "track/thread.h"

/* Returns whether the stall in @record is to be written, and fills in its weight. */
bool jfrprof_choose_stall(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
			  struct jfrprof_stall_record *record, u64 now);

/* Whether a stall of @length that a thread ends now is likely to be chosen. @thread is off the CPU. */
bool jfrprof_would_choose_stall(struct jfrprof_session *session,
				const struct jfrprof_thread *thread, u64 length, u64 now);

/* For a thread whose short waits have reached their due point. Fills in the weight. */
void jfrprof_weigh_short_wait(struct jfrprof_session *session, struct jfrprof_thread *thread,
			      struct jfrprof_stall_record *record, u64 now);

#endif

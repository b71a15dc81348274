/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * FREE records that found no room in a ring. Losing one would cast doubt on every block of its
 * process, so they wait here, up to a limit.
 */
#ifndef JFRPROF_KMOD_TRACK_LATE_FREES_H
#define JFRPROF_KMOD_TRACK_LATE_FREES_H

#include "core/state.h"

/* Returns false if it cannot be kept. Context: a task, with interrupts off. */
bool jfrprof_late_frees_add(struct jfrprof_session *session,
			    const struct jfrprof_free_record *record);
/* Returns false if the ring had no room for all. Context: may sleep. */
bool jfrprof_late_frees_write(struct jfrprof_session *session);

void jfrprof_late_frees_init(struct jfrprof_session *session);
void jfrprof_late_frees_destroy(struct jfrprof_session *session);

#endif

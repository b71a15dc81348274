/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stalls that have not ended, such as a deadlock's. */
#ifndef JFRPROF_KMOD_EVENTS_BLOCKED_H
#define JFRPROF_KMOD_EVENTS_BLOCKED_H

#include "core/state.h"

/* Context: may sleep. */
int jfrprof_report_blocked(struct jfrprof_session *session, u32 flags);

#endif

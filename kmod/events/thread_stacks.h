/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stack of every thread, whatever it is doing, for a dump. */
#ifndef JFRPROF_KMOD_EVENTS_THREAD_STACKS_H
#define JFRPROF_KMOD_EVENTS_THREAD_STACKS_H

#include "core/state.h"

/* Context: may sleep. */
int jfrprof_report_threads(struct jfrprof_session *session, u32 flags);

#endif

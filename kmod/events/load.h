/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CPU time and resident memory of a session's targets, read without any lock of theirs. */
#ifndef JFRPROF_KMOD_EVENTS_LOAD_H
#define JFRPROF_KMOD_EVENTS_LOAD_H

#include "core/state.h"

/* Context: may sleep. */
int jfrprof_measure_loads(struct jfrprof_session *session, struct jfrprof_measure *request);

#endif

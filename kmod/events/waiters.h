/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lists the waits that may never end, cheaply enough to be asked every second. */
#ifndef JFRPROF_KMOD_EVENTS_WAITERS_H
#define JFRPROF_KMOD_EVENTS_WAITERS_H

#include "core/state.h"

/* Context: may sleep. */
int jfrprof_list_waiters(struct jfrprof_session *session, struct jfrprof_list_waiters *request);

#endif

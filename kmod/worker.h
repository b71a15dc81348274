/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Does the work that jfrprof_request() asks for. */
#ifndef JFRPROF_KMOD_WORKER_H
#define JFRPROF_KMOD_WORKER_H

#include "core/state.h"

/* Context: all of these may sleep. */
int jfrprof_worker_init(void);
void jfrprof_worker_exit(void);
void jfrprof_worker_setup(struct jfrprof_session *session);
/* Does now what has been asked for, so that the reader's last drain sees the result. */
void jfrprof_worker_finish(struct jfrprof_session *session);
/* Waits for an RCU grace period, after which no work runs or is queued again. */
void jfrprof_worker_cancel(struct jfrprof_session *session);

#endif

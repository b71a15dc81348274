/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Does the work that jfrprof_request() asks for. */
#ifndef JFRPROF_KMOD_WORKER_H
#define JFRPROF_KMOD_WORKER_H

#include <linux/poll.h>

#include "core/state.h"

/* Context: all of these may sleep. */
int jfrprof_workqueue_init(void);
void jfrprof_workqueue_exit(void);
void jfrprof_worker_init(struct jfrprof_session *session);
/* Has JFRPROF_REQUEST_WAKE wake the caller of poll(). */
void jfrprof_worker_poll_wait(struct jfrprof_session *session, struct file *file,
			      poll_table *table);
void jfrprof_worker_cancel_rescan(struct jfrprof_session *session);
/* Does now what has been asked for, so that the reader's last drain sees the result. */
void jfrprof_worker_finish(struct jfrprof_session *session);
/* Waits for an RCU grace period, after which no work runs or is queued again. */
void jfrprof_worker_cancel(struct jfrprof_session *session);

#endif

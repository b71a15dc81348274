/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work that probes and interrupts ask for, because they can neither sleep nor wake anyone. */
#ifndef JFRPROF_KMOD_WORKER_H
#define JFRPROF_KMOD_WORKER_H

#include "session.h"

enum jfrprof_request {
	JFRPROF_REQUEST_WAKE,	 /* the reader; stays set until it asks for the status */
	JFRPROF_REQUEST_REFRESH, /* stale snapshots and the spares */
	JFRPROF_REQUEST_REAP,
	JFRPROF_REQUEST_RESCAN, /* the cgroup's members */
	JFRPROF_REQUEST_LOSS_NOTICE,
};

/* Context: any, including under the run-queue lock. */
static inline void jfrprof_request(struct jfrprof_session *session, enum jfrprof_request request)
{
	/* A full barrier after what the request is about. Pairs with jfrprof_request_take(). */
	if (!test_and_set_bit(request, &session->requests))
		irq_work_queue(&session->request_work);
}

static inline void jfrprof_request_take(struct jfrprof_session *session,
					enum jfrprof_request request)
{
	clear_bit(request, &session->requests);
	/* Before looking for the work. Pairs with jfrprof_request(). */
	smp_mb__after_atomic();
}

/* Context: all of these may sleep. */
int jfrprof_worker_init(void);
void jfrprof_worker_exit(void);
void jfrprof_worker_setup(struct jfrprof_session *session);
/* Does now what has been asked for, so that the reader's last drain sees the result. */
void jfrprof_worker_finish(struct jfrprof_session *session);
/* Waits for an RCU grace period, after which no work runs or is queued again. */
void jfrprof_worker_cancel(struct jfrprof_session *session);

#endif

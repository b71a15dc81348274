/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How probes and interrupts, which can neither sleep nor wake anyone, ask for work. */
#ifndef JFRPROF_KMOD_CORE_REQUEST_H
#define JFRPROF_KMOD_CORE_REQUEST_H

#include "core/state.h"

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

#endif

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
	JFRPROF_REQUEST_BUFFERS, /* for the CPUs that want them */
};

/* Context: any, including under the run-queue lock. */
static inline void jfrprof_request(struct jfrprof_session *session, enum jfrprof_request request)
{
	/* A full barrier after what the request is about. Pairs with jfrprof_request_take(). */
	if (!test_and_set_bit(request, &session->requests.pending))
		irq_work_queue(&session->requests.work);
}

static inline void jfrprof_request_take(struct jfrprof_session *session,
					enum jfrprof_request request)
{
	clear_bit(request, &session->requests.pending);
	/* Before looking for the work. Pairs with jfrprof_request(). */
	smp_mb__after_atomic();
}

static inline bool jfrprof_request_pending(const struct jfrprof_session *session,
					   enum jfrprof_request request)
{
	return test_bit(request, &session->requests.pending);
}

/* @dispatch runs in an interrupt after each new request, outside the scheduler's locks. */
static inline void jfrprof_requests_init(struct jfrprof_session *session,
					 void (*dispatch)(struct irq_work *work))
{
	init_irq_work(&session->requests.work, dispatch);
}

static inline struct jfrprof_session *jfrprof_requests_session(struct irq_work *work)
{
	return container_of(work, struct jfrprof_session, requests.work);
}

/* Waits for a dispatch that is queued or running. Context: may sleep. */
static inline void jfrprof_requests_sync(struct jfrprof_session *session)
{
	irq_work_sync(&session->requests.work);
}

/* For the last close: later requests are ignored. */
static inline void jfrprof_requests_close(struct jfrprof_session *session)
{
	WRITE_ONCE(session->requests.closed, true);
}

static inline bool jfrprof_requests_closed(const struct jfrprof_session *session)
{
	return READ_ONCE(session->requests.closed);
}

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/request.h"
#include "cpus.h"
#include "netlink.h"
#include "target.h"
#include "track/file.h"
#include "track/snapshot.h"
#include "track/space.h"
#include "track/thread.h"
#include "worker.h"

/* Lets the exits of a burst share one grace period. */
#define REAP_DELAY msecs_to_jiffies(10)
/* Between looks at what waits for room in a ring, or for the reader's claim. */
#define REAP_RETRY_DELAY HZ
/* While memory is short. */
#define BUFFERS_RETRY_DELAY HZ

static struct workqueue_struct *queue;

/* Context: an interrupt, outside the scheduler's locks. */
static void dispatch_requests(struct irq_work *work)
{
	struct jfrprof_session *session = jfrprof_requests_session(work);

	if (jfrprof_requests_closed(session))
		return;
	if (jfrprof_request_pending(session, JFRPROF_REQUEST_WAKE))
		wake_up_interruptible(&session->worker.reader);
	if (jfrprof_request_pending(session, JFRPROF_REQUEST_REFRESH))
		mod_delayed_work(queue, &session->worker.refresh_work, 0);
	if (jfrprof_request_pending(session, JFRPROF_REQUEST_BUFFERS))
		queue_delayed_work(queue, &session->worker.buffers_work, 0);
	if (jfrprof_request_pending(session, JFRPROF_REQUEST_REAP))
		queue_delayed_work(queue, &session->worker.reap_work, REAP_DELAY);
	if (jfrprof_request_pending(session, JFRPROF_REQUEST_RESCAN))
		queue_work(queue, &session->worker.rescan_work);
	if (jfrprof_request_pending(session, JFRPROF_REQUEST_LOSS_NOTICE)) {
		long wait = READ_ONCE(session->worker.next_loss_notice) - jiffies;

		queue_delayed_work(queue, &session->worker.loss_work, clamp_t(long, wait, 0, HZ));
	}
}

static void refresh(struct work_struct *work)
{
	struct jfrprof_session *session =
		container_of(work, typeof(*session), worker.refresh_work.work);

	jfrprof_request_take(session, JFRPROF_REQUEST_REFRESH);
	jfrprof_spares_refill(session);
	if (!jfrprof_spaces_refresh(session))
		queue_delayed_work(queue, &session->worker.refresh_work, 1);
}

static void give_buffers(struct work_struct *work)
{
	struct jfrprof_session *session =
		container_of(work, typeof(*session), worker.buffers_work.work);

	jfrprof_request_take(session, JFRPROF_REQUEST_BUFFERS);
	if (!READ_ONCE(session->stopped) && !jfrprof_cpus_give_buffers(session))
		queue_delayed_work(queue, &session->worker.buffers_work, BUFFERS_RETRY_DELAY);
}

/* The one place where threads, spaces, snapshots and files are freed while a session lives. */
static void reap(struct work_struct *work)
{
	struct jfrprof_session *session =
		container_of(work, typeof(*session), worker.reap_work.work);
	struct llist_node *snapshots;
	LIST_HEAD(threads);
	LIST_HEAD(spaces);
	bool done;

	jfrprof_request_take(session, JFRPROF_REQUEST_REAP);
	mutex_lock(&session->reclaim_mutex);
	done = jfrprof_threads_unpublish(session, &threads);
	done &= jfrprof_spaces_unpublish(session, &spaces);
	snapshots = jfrprof_snapshots_take_dead(session);
	mutex_unlock(&session->reclaim_mutex);

	if (!list_empty(&threads) || !list_empty(&spaces) || snapshots)
		synchronize_rcu();

	mutex_lock(&session->reclaim_mutex);
	jfrprof_threads_free(session, &threads);
	jfrprof_spaces_free(session, &spaces);
	jfrprof_snapshots_free(session, snapshots);
	done &= jfrprof_files_trim(session);
	mutex_unlock(&session->reclaim_mutex);
	if (!done)
		queue_delayed_work(queue, &session->worker.reap_work, REAP_RETRY_DELAY);
}

static void rescan(struct work_struct *work)
{
	struct jfrprof_session *session = container_of(work, typeof(*session), worker.rescan_work);

	jfrprof_request_take(session, JFRPROF_REQUEST_RESCAN);
	/* A late request must not restart a stopped session; stop waits for one in progress. */
	if (!READ_ONCE(session->stopped))
		jfrprof_target_rescan(session);
}

static void notice_loss(struct work_struct *work)
{
	struct jfrprof_session *session =
		container_of(work, typeof(*session), worker.loss_work.work);

	WRITE_ONCE(session->worker.next_loss_notice, jiffies + HZ);
	jfrprof_request_take(session, JFRPROF_REQUEST_LOSS_NOTICE);
	jfrprof_netlink_notify(session, JFRPROF_CMD_LOSS);
}

void jfrprof_worker_init(struct jfrprof_session *session)
{
	init_waitqueue_head(&session->worker.reader);
	jfrprof_requests_init(session, dispatch_requests);
	INIT_DELAYED_WORK(&session->worker.refresh_work, refresh);
	INIT_DELAYED_WORK(&session->worker.reap_work, reap);
	INIT_DELAYED_WORK(&session->worker.loss_work, notice_loss);
	INIT_DELAYED_WORK(&session->worker.buffers_work, give_buffers);
	INIT_WORK(&session->worker.rescan_work, rescan);
	session->worker.next_loss_notice = jiffies;
}

void jfrprof_worker_poll_wait(struct jfrprof_session *session, struct file *file, poll_table *table)
{
	poll_wait(file, &session->worker.reader, table);
}

void jfrprof_worker_cancel_rescan(struct jfrprof_session *session)
{
	cancel_work_sync(&session->worker.rescan_work);
}

void jfrprof_worker_finish(struct jfrprof_session *session)
{
	jfrprof_requests_sync(session);
	flush_delayed_work(&session->worker.refresh_work);
	flush_delayed_work(&session->worker.reap_work);
	flush_delayed_work(&session->worker.loss_work);
}

void jfrprof_worker_cancel(struct jfrprof_session *session)
{
	jfrprof_requests_close(session);
	/* A dispatch that missed the flag runs with interrupts off, so this waits for it. */
	synchronize_rcu();
	cancel_delayed_work_sync(&session->worker.refresh_work);
	cancel_delayed_work_sync(&session->worker.reap_work);
	cancel_delayed_work_sync(&session->worker.loss_work);
	cancel_delayed_work_sync(&session->worker.buffers_work);
	cancel_work_sync(&session->worker.rescan_work);
	jfrprof_requests_sync(session);
}

int jfrprof_workqueue_init(void)
{
	queue = alloc_workqueue("jfrprof", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return queue ? 0 : -ENOMEM;
}

void jfrprof_workqueue_exit(void)
{
	destroy_workqueue(queue);
}

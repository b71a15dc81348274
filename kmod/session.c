// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/security.h>
#include <linux/vmalloc.h>

#include "core/tunables.h"
#include "cpus.h"
#include "events/faults.h"
#include "events/sampler.h"
#include "events/stall.h"
#include "netlink.h"
#include "probes.h"
#include "session.h"
#include "stats.h"
#include "target.h"
#include "track/file.h"
#include "track/late_frees.h"
#include "track/snapshot.h"
#include "track/space.h"
#include "track/table.h"
#include "track/thread.h"
#include "worker.h"

static u32 last_session_id;

/* The buckets of the threads, and then those of the spaces, follow the struct. */
static size_t session_size(u32 nr_buckets)
{
	return sizeof(struct jfrprof_session) + 2 * nr_buckets * sizeof(struct hlist_head);
}

static void init_fields(struct jfrprof_session *session, const struct jfrprof_create *create,
			u32 depth)
{
	session->id = ++last_session_id ?: ++last_session_id;
	session->ring_bytes = READ_ONCE(jfrprof_ring_pages) * PAGE_SIZE;
	/* Any one record must fit below the lowest fill limit of an empty ring. */
	session->max_depth = min_t(u32, depth, session->ring_bytes / 4 / sizeof(u64));
	session->stack_copy_bytes = min(create->stack_copy_bytes, session->ring_bytes / 8) & ~7U;
	session->sends_stack_changes = create->flags & JFRPROF_CREATE_STACK_CHANGES;
	session->pid_ns = get_pid_ns(task_active_pid_ns(current));
	session->owner_uid = current_uid();
	session->owner_pid = current->tgid;
	session->created_ns = ktime_get_ns();
	session->config.size = sizeof(session->config);
	strscpy(session->name, create->name, sizeof(session->name));
	mutex_init(&session->control_mutex);
	mutex_init(&session->reclaim_mutex);
	raw_spin_lock_init(&session->lock);
	jfrprof_memory_init(&session->memory);
	jfrprof_memory_charge(&session->memory, JFRPROF_MEMORY_SESSION,
			      session_size(session->nr_buckets));
	jfrprof_threads_init(session);
	jfrprof_spaces_init(session, session->threads_by_task + session->nr_buckets);
	jfrprof_snapshots_init(session);
	jfrprof_tables_init(session);
	jfrprof_late_frees_init(session);
	jfrprof_worker_init(session);
}

/* The session has no probe or timer, and is off the list. */
static void free_session(struct jfrprof_session *session)
{
	/* The grace period in here also waits for emitters that were walking jfrprof_sessions. */
	jfrprof_worker_cancel(session);
	jfrprof_threads_destroy(session);
	jfrprof_spaces_destroy(session);
	jfrprof_snapshots_destroy(session);
	jfrprof_files_destroy(session);
	jfrprof_late_frees_destroy(session);
	jfrprof_cpus_destroy(session);
	jfrprof_targets_destroy(session);
	put_pid_ns(session->pid_ns);
	jfrprof_memory_charge(&session->memory, JFRPROF_MEMORY_SESSION,
			      -(long)session_size(session->nr_buckets));
	jfrprof_memory_destroy(&session->memory);
	vfree(session);
}

struct jfrprof_session *jfrprof_session_create(struct jfrprof_create *create)
{
	const u32 nr_buckets = jfrprof_nr_buckets((u64)totalram_pages() << PAGE_SHIFT);
	u32 depth_limit = READ_ONCE(jfrprof_max_stack_depth);
	struct jfrprof_session *session;
	int err;

	lockdep_assert_held(&jfrprof_sessions_mutex);
	if (!memchr(create->name, 0, sizeof(create->name)))
		return ERR_PTR(-EINVAL);
	if (create->max_depth > depth_limit || create->stack_copy_bytes > JFRPROF_MAX_STACK_COPY)
		return ERR_PTR(-ERANGE);
	if (jfrprof_nr_sessions >= READ_ONCE(jfrprof_max_sessions))
		return ERR_PTR(-EUSERS);
	session =
		__vmalloc(session_size(nr_buckets), GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!session)
		return ERR_PTR(-ENOMEM);
	session->nr_buckets = nr_buckets;
	session->last_bucket = nr_buckets - 1;
	init_fields(session, create, create->max_depth ?: depth_limit);
	err = jfrprof_files_init(session) ?: jfrprof_cpus_create(session);
	if (err) {
		free_session(session);
		return ERR_PTR(err);
	}
	list_add_tail_rcu(&session->link, &jfrprof_sessions);
	WRITE_ONCE(jfrprof_nr_sessions, jfrprof_nr_sessions + 1);

	create->out_abi_version = JFRPROF_ABI_VERSION;
	create->out_unwind_version = JFRPROF_UNWIND_VERSION;
	create->out_session_id = session->id;
	create->out_nr_cpus = JFRPROF_SHARED_RING + 1;
	create->out_ring_bytes = session->ring_bytes;
	create->out_max_depth = session->max_depth;
	return session;
}

void jfrprof_session_destroy(struct jfrprof_session *session)
{
	jfrprof_session_stop(session);
	jfrprof_cpus_ignore_hotplug(session);
	mutex_lock(&jfrprof_sessions_mutex);
	list_del_rcu(&session->link);
	WRITE_ONCE(jfrprof_nr_sessions, jfrprof_nr_sessions - 1);
	jfrprof_stats_keep(session);
	mutex_unlock(&jfrprof_sessions_mutex);
	free_session(session);
}

static int check_config(const struct jfrprof_session *session, const struct jfrprof_config *config)
{
	u64 period = config->cpu_period_ns;

	if (session->stopped)
		return -ESHUTDOWN;
	if (config->reserved || config->stackless_types >> JFRPROF_NR_RECORD_TYPES)
		return -EINVAL;
	if (config->reserved_2 ||
	    ((config->flags & (JFRPROF_CONFIG_SHORT_WAITS | JFRPROF_CONFIG_WAKEUPS)) &&
	     !(config->flags & JFRPROF_CONFIG_WEIGHTED_WAITS)))
		return -EINVAL;
	if (period && period != session->config.cpu_period_ns &&
	    (period < READ_ONCE(jfrprof_min_period_ns) || period > JFRPROF_MAX_PERIOD_NS))
		return -ERANGE;
	if (config->stall_threshold_ns && config->stall_threshold_ns < JFRPROF_MIN_STALL_NS)
		return -ERANGE;
	return jfrprof_faults_check_config(config);
}

static void store_config(struct jfrprof_session *session, const struct jfrprof_config *new)
{
	struct jfrprof_config *config = &session->config;

	raw_spin_lock_irq(&session->lock);
	if (!config->stall_threshold_ns)
		jfrprof_stalls_watch_from_now(session);
	/* stalls.watched_since first. Pairs with the acquire in jfrprof_stall_threshold(). */
	smp_store_release(&config->stall_threshold_ns, new->stall_threshold_ns);
	WRITE_ONCE(config->cpu_period_ns, new->cpu_period_ns);
	WRITE_ONCE(config->alloc_interval_bytes, new->alloc_interval_bytes);
	WRITE_ONCE(config->resident_interval_bytes, new->resident_interval_bytes);
	WRITE_ONCE(config->scope_threshold_ns, new->scope_threshold_ns);
	WRITE_ONCE(config->stalls_per_second, new->stalls_per_second);
	WRITE_ONCE(config->short_waits_per_second, new->short_waits_per_second);
	WRITE_ONCE(config->kept_stall_ns, new->kept_stall_ns);
	WRITE_ONCE(config->unthinned_scopes, new->unthinned_scopes);
	WRITE_ONCE(config->unthinned_allocs, new->unthinned_allocs);
	WRITE_ONCE(config->stackless_types, new->stackless_types);
	WRITE_ONCE(config->out_flags, new->out_flags);
	config->flags = new->flags;
	raw_spin_unlock_irq(&session->lock);
}

/* Makes running threads, and the libraries in them, notice a change. */
static void announce_change(struct jfrprof_session *session)
{
	jfrprof_sampler_resync(session);
	jfrprof_spaces_notify_libraries(session);
}

int jfrprof_session_configure(struct jfrprof_session *session, struct jfrprof_config *config)
{
	int err;

	config->out_flags = config->flags;
	if ((config->flags & JFRPROF_CONFIG_KERNEL_FRAMES) && security_locked_down(LOCKDOWN_PERF))
		config->out_flags &= ~JFRPROF_CONFIG_KERNEL_FRAMES;
	mutex_lock(&session->control_mutex);
	err = check_config(session, config);
	if (!err)
		jfrprof_faults_configure(session, config);
	if (!err && jfrprof_target_kind(session))
		err = jfrprof_probes_update(session, config, jfrprof_target_kind(session));
	if (!err) {
		store_config(session, config);
		if (jfrprof_target_kind(session))
			announce_change(session);
	}
	mutex_unlock(&session->control_mutex);
	return err;
}

static int add_target(struct jfrprof_session *session, const struct jfrprof_attach *attach)
{
	struct jfrprof_target target;
	int err = jfrprof_target_get(session, attach, &target);

	if (err)
		return err;
	/* Until its first target a session has no probe, and costs the machine nothing. */
	if (!jfrprof_target_kind(session))
		err = jfrprof_probes_update(session, &session->config, target.kind);
	if (err)
		jfrprof_probes_remove(session);
	else
		err = jfrprof_target_add(session, &target);
	jfrprof_target_put(&target);
	return err;
}

int jfrprof_session_attach(struct jfrprof_session *session, const struct jfrprof_attach *attach)
{
	bool was_recording;
	int err = -ESHUTDOWN;

	mutex_lock(&session->control_mutex);
	was_recording = jfrprof_target_kind(session);
	if (!session->stopped) {
		jfrprof_spares_refill(session);
		jfrprof_scan_begin(session);
		err = add_target(session, attach);
		/* Even a failed attach may have added some threads. */
		if (jfrprof_target_kind(session))
			announce_change(session);
		jfrprof_scan_end(session);
		if (jfrprof_target_kind(session) && !was_recording)
			jfrprof_netlink_notify(session, JFRPROF_CMD_STARTED);
	}
	mutex_unlock(&session->control_mutex);
	return err;
}

void jfrprof_session_stop(struct jfrprof_session *session)
{
	mutex_lock(&session->control_mutex);
	if (!session->stopped) {
		WRITE_ONCE(session->stopped, true);
		if (jfrprof_target_kind(session)) {
			/* Only the switch probe keeps cpu->running true, so events end first. */
			jfrprof_worker_cancel_rescan(session);
			jfrprof_cpus_park(session);
			jfrprof_probes_remove(session);
			jfrprof_worker_finish(session);
			jfrprof_spaces_notify_libraries(session);
			jfrprof_netlink_notify(session, JFRPROF_CMD_STOPPED);
		}
	}
	mutex_unlock(&session->control_mutex);
}

int jfrprof_session_flush(struct jfrprof_session *session)
{
	bool all_written;

	mutex_lock(&session->reclaim_mutex);
	all_written = jfrprof_threads_report_losses(session) &&
		      jfrprof_spaces_report_gaps(session) && jfrprof_late_frees_write(session);
	mutex_unlock(&session->reclaim_mutex);
	return all_written ? 0 : -ENOSPC;
}

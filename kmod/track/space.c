// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/mm.h>

#include "core/listener.h"
#include "core/ring_writer.h"
#include "core/settings_page.h"
#include "track/late_frees.h"
#include "track/resident.h"
#include "track/snapshot.h"
#include "track/snapshot_report.h"
#include "track/space.h"

/* Keeps the worker's hold on a target's mmap lock to a twentieth of the time. */
#define REFRESH_REST_FACTOR 20

struct jfrprof_space *jfrprof_space_alloc(struct jfrprof_session *session, gfp_t gfp)
{
	return jfrprof_alloc(&session->memory, JFRPROF_MEMORY_MAPPINGS,
			     sizeof(struct jfrprof_space), gfp);
}

void jfrprof_space_discard(struct jfrprof_session *session, struct jfrprof_space *spare)
{
	jfrprof_free(&session->memory, JFRPROF_MEMORY_MAPPINGS, spare, sizeof(*spare));
}

static struct hlist_head *bucket_of(struct jfrprof_session *session, const struct mm_struct *mm)
{
	return &session->spaces.by_mm[jfrprof_bucket(mm, session->last_bucket)];
}

struct jfrprof_space *jfrprof_space_find(struct jfrprof_session *session,
					 const struct mm_struct *mm)
{
	struct jfrprof_space *space;

	hlist_for_each_entry_rcu(space, bucket_of(session, mm), hash)
		if (space->mm == mm)
			return space;
	return NULL;
}

struct jfrprof_space *jfrprof_space_with_id(struct jfrprof_session *session, u64 id)
{
	struct jfrprof_space *space;

	hash_for_each_possible_rcu(session->spaces.by_id, space, id_hash, id)
		if (space->id == id)
			return space;
	return NULL;
}

struct jfrprof_space *jfrprof_space_get(struct jfrprof_session *session, struct task_struct *task,
					struct jfrprof_space **spare, struct jfrprof_space *parent)
{
	struct jfrprof_space *space = jfrprof_space_find(session, task->mm);

	if (!space) {
		space = *spare;
		if (!space)
			return NULL;
		*spare = NULL;
		mmgrab(task->mm);
		space->mm = task->mm;
		space->id = ++session->spaces.last_id;
		space->owner = task->tgid;
		space->account = jfrprof_snapshot_account(session, task);
		space->resident_at_start = jfrprof_resident_of(space->mm);
		if (parent)
			jfrprof_snapshot_install(session, &space->snapshot,
						 jfrprof_snapshot_of(parent));
		hlist_add_head_rcu(&space->hash, bucket_of(session, space->mm));
		hash_add_rcu(session->spaces.by_id, &space->id_hash, space->id);
		atomic_or(jfrprof_listener_traits(space->mm), &space->library_traits);
	}
	space->references++;
	return space;
}

void jfrprof_space_put(struct jfrprof_session *session, struct jfrprof_space *space)
{
	lockdep_assert_held(&session->lock);
	if (--space->references)
		return;
	hash_del_rcu(&space->hash);
	hash_del_rcu(&space->id_hash);
	list_add_tail(&space->link, &session->spaces.ending);
	jfrprof_request(session, JFRPROF_REQUEST_REAP);
}

void jfrprof_space_put_at_exec(struct jfrprof_session *session, struct jfrprof_space *space)
{
	/* The child of a vfork() only borrowed its parent's space, which lives on. */
	if (space->owner == current->tgid && space->mm != current->mm)
		space->end_flags |= JFRPROF_SPACE_ENDED_BY_EXEC;
	jfrprof_space_put(session, space);
}

void jfrprof_spaces_notify_libraries(struct jfrprof_session *session)
{
	struct jfrprof_space *space;
	int bucket;

	jfrprof_settings_changed();
	rcu_read_lock();
	jfrprof_for_each_space(session, bucket, space) {
		struct jfrprof_listener *listener = jfrprof_listener_find(space->mm);

		if (listener)
			jfrprof_listener_notify(listener);
	}
	rcu_read_unlock();
}

/* Context: the session's lock. */
static void hand_to_worker(struct jfrprof_session *session, struct jfrprof_space *space)
{
	if (!space->stale && space->references) {
		space->stale = true;
		space->references++;
		list_add_tail(&space->link, &session->spaces.stale);
		jfrprof_request(session, JFRPROF_REQUEST_REFRESH);
	}
}

/* Fails as jfrprof_snapshot_write() does, or with E2BIG. Context: interrupts off. */
static int report_snapshot(struct jfrprof_session *session, struct jfrprof_space *space,
			   unsigned int max_regions, enum jfrprof_fill fill)
{
	struct jfrprof_snapshot *snapshot;
	int err = 0;

	raw_spin_lock(&session->lock);
	snapshot = jfrprof_snapshot_of(space);
	if (!snapshot || snapshot->serial == space->reported_serial)
		goto out_unlock;
	if (snapshot->nr_regions > max_regions) {
		hand_to_worker(session, space);
		err = -E2BIG;
		goto out_unlock;
	}
	err = jfrprof_snapshot_write(session, space->id, snapshot, fill);
	if (err)
		goto out_unlock;
	jfrprof_space_mark_known(space);
	/* Pairs with the acquire in ensure_reported(). */
	smp_store_release(&space->reported_serial, snapshot->serial);
	/* The reader may be waiting for these mappings, to finish a pending stack. */
	jfrprof_request(session, JFRPROF_REQUEST_WAKE);
out_unlock:
	raw_spin_unlock(&session->lock);
	return err;
}

int jfrprof_space_report_few_mappings(struct jfrprof_session *session, struct jfrprof_space *space,
				      enum jfrprof_fill fill)
{
	return report_snapshot(session, space, JFRPROF_REPORT_BATCH, fill);
}

int jfrprof_space_report_mappings(struct jfrprof_session *session, struct jfrprof_space *space,
				  enum jfrprof_fill fill)
{
	u64 start;
	int err;

	do {
		cond_resched();
		local_irq_disable();
		start = ktime_get_ns();
		err = report_snapshot(session, space, UINT_MAX, fill);
		jfrprof_record_cost(this_cpu_ptr(session->cpus), ktime_get_ns() - start);
		local_irq_enable();
	} while (err == -EAGAIN);
	return err;
}

void jfrprof_space_mark_stale(struct jfrprof_session *session, struct jfrprof_space *space)
{
	raw_spin_lock(&session->lock);
	space->missed = true;
	hand_to_worker(session, space);
	raw_spin_unlock(&session->lock);
}

/* Fails with EBUSY if it is too soon, or the mmap lock is busy. */
static int rebuild_snapshot(struct jfrprof_session *session, struct jfrprof_space *space)
{
	u64 start = ktime_get_ns(), end;
	int err;

	if (start < space->next_refresh_ns)
		return -EBUSY;
	err = jfrprof_snapshot_rebuild(session, space->mm, space->account, &space->snapshot);
	if (err == -EBUSY)
		return err;
	end = ktime_get_ns();
	/* The bound is for when the worker was preempted and the time says nothing. */
	space->next_refresh_ns =
		end + min_t(u64, (end - start) * REFRESH_REST_FACTOR, NSEC_PER_SEC / 4);
	return err;
}

/* Returns false if it must be tried again. */
static bool refresh_space(struct jfrprof_session *session, struct jfrprof_space *space, bool missed)
{
	int err = missed ? rebuild_snapshot(session, space) : 0;

	if (!err) {
		/* Emitters can cause these at will. Without room, the next event tries again. */
		jfrprof_space_report_mappings(session, space, JFRPROF_FILL_EMITTED);
		/* Stacks wait for these mappings, and the files stay held until they are walked. */
		jfrprof_request(session, JFRPROF_REQUEST_WAKE);
	}
	return err != -EBUSY;
}

bool jfrprof_spaces_refresh(struct jfrprof_session *session)
{
	struct jfrprof_space *space, *next;
	LIST_HEAD(stale);
	bool done = true;

	raw_spin_lock_irq(&session->lock);
	list_splice_init(&session->spaces.stale, &stale);
	raw_spin_unlock_irq(&session->lock);

	list_for_each_entry_safe(space, next, &stale, link) {
		bool missed, refreshed;

		/* A miss from here on may be newer than the snapshot, and asks again. */
		raw_spin_lock_irq(&session->lock);
		list_del(&space->link);
		space->stale = false;
		missed = space->missed;
		space->missed = false;
		raw_spin_unlock_irq(&session->lock);

		refreshed = refresh_space(session, space, missed);
		done &= refreshed;

		raw_spin_lock_irq(&session->lock);
		space->missed |= !refreshed;
		if (refreshed || space->stale) {
			jfrprof_space_put(session, space);
		} else {
			space->stale = true;
			list_add_tail(&space->link, &session->spaces.stale);
		}
		raw_spin_unlock_irq(&session->lock);
		cond_resched();
	}
	return done;
}

bool jfrprof_space_report_gap(struct jfrprof_session *session, struct jfrprof_space *space,
			      enum jfrprof_fill fill)
{
	struct jfrprof_heap_gap_record record = { .space_id = space->id };
	unsigned long flags;
	bool settled;

	if (likely(!READ_ONCE(space->owes_gap)))
		return true;
	/* The lock keeps a free lost just now from being covered by a record stamped before it. */
	raw_spin_lock_irqsave(&session->lock, flags);
	settled = !space->owes_gap ||
		  jfrprof_record_write(session, JFRPROF_RECORD_HEAP_GAP, &record, fill);
	WRITE_ONCE(space->owes_gap, !settled);
	raw_spin_unlock_irqrestore(&session->lock, flags);
	return settled;
}

void jfrprof_space_lose_frees(struct jfrprof_session *session, struct jfrprof_space *space)
{
	if (!jfrprof_space_has_blocks(space))
		return;
	raw_spin_lock(&session->lock);
	WRITE_ONCE(space->owes_gap, true);
	raw_spin_unlock(&session->lock);
	/* A rise in FREES_LOST makes the reader call FLUSH, which writes the owed record. */
	if (!jfrprof_space_report_gap(session, space, JFRPROF_FILL_FREES))
		jfrprof_record_lost(this_cpu_ptr(session->cpus), JFRPROF_COUNT_FREES_LOST, 1);
}

/* Context: reclaim_mutex. Only its holder takes entries off the list, so @after stays on it. */
static struct jfrprof_space *next_ending(struct jfrprof_session *session, struct list_head *after)
{
	struct list_head *next;

	raw_spin_lock_irq(&session->lock);
	next = after->next;
	raw_spin_unlock_irq(&session->lock);
	return next == &session->spaces.ending ? NULL :
						 list_entry(next, struct jfrprof_space, link);
}

bool jfrprof_spaces_report_gaps(struct jfrprof_session *session)
{
	struct jfrprof_space *space;
	int bucket;

	lockdep_assert_held(&session->reclaim_mutex);
	jfrprof_for_each_space(session, bucket, space)
		if (!jfrprof_space_report_gap(session, space, JFRPROF_FILL_DEFINITIONS))
			return false;
	for (space = next_ending(session, &session->spaces.ending); space;
	     space = next_ending(session, &space->link))
		if (!jfrprof_space_report_gap(session, space, JFRPROF_FILL_DEFINITIONS))
			return false;
	return true;
}

static bool report_end(struct jfrprof_session *session, struct jfrprof_space *space)
{
	struct jfrprof_space_end_record record = { .space_id = space->id,
						   .flags = space->end_flags };

	if (!READ_ONCE(space->known))
		return true;
	/* What is not freed by the end counts as leaked. */
	if (jfrprof_space_has_blocks(space) && !jfrprof_late_frees_write(session))
		return false;
	return jfrprof_space_report_gap(session, space, JFRPROF_FILL_DEFINITIONS) &&
	       jfrprof_record_write(session, JFRPROF_RECORD_SPACE_END, &record,
				    JFRPROF_FILL_DEFINITIONS);
}

bool jfrprof_spaces_unpublish(struct jfrprof_session *session, struct list_head *unpublished)
{
	struct list_head *kept = &session->spaces.ending;
	struct jfrprof_space *space;

	while ((space = next_ending(session, kept))) {
		bool reported = report_end(session, space);

		raw_spin_lock_irq(&session->lock);
		jfrprof_snapshot_install(session, &space->snapshot, NULL);
		if (reported)
			list_move(&space->link, unpublished);
		else
			kept = &space->link;
		raw_spin_unlock_irq(&session->lock);
		cond_resched();
	}
	return kept == &session->spaces.ending;
}

void jfrprof_spaces_free(struct jfrprof_session *session, struct list_head *unpublished)
{
	struct jfrprof_space *space, *next;

	list_for_each_entry_safe(space, next, unpublished, link) {
		/* A walk that was in progress may have installed one more. */
		raw_spin_lock_irq(&session->lock);
		jfrprof_snapshot_install(session, &space->snapshot, NULL);
		raw_spin_unlock_irq(&session->lock);
		mmdrop(space->mm);
		jfrprof_space_discard(session, space);
	}
}

void jfrprof_spaces_init(struct jfrprof_session *session, struct hlist_head *buckets)
{
	session->spaces.by_mm = buckets;
	INIT_LIST_HEAD(&session->spaces.stale);
	INIT_LIST_HEAD(&session->spaces.ending);
}

void jfrprof_spaces_destroy(struct jfrprof_session *session)
{
	struct jfrprof_space *space;
	int bucket;

	for (bucket = 0; bucket < session->nr_buckets; bucket++)
		hlist_for_each_entry(space, &session->spaces.by_mm[bucket], hash)
			list_add(&space->link, &session->spaces.ending);
	jfrprof_spaces_free(session, &session->spaces.ending);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/pid_namespace.h>
#include <linux/sched/task.h>

#include "core/ring_writer.h"
#include "track/space.h"
#include "track/thread.h"
#include "track/traits.h"

/* Context: interrupts off, which keeps the task's credentials, pids and leader. */
static void read_owner(struct jfrprof_thread_record *identity, struct task_struct *task)
{
	const struct cred *cred = rcu_dereference_sched(task->real_cred);
	const struct pid_namespace *pid_ns = task_active_pid_ns(task);

	identity->process_start_boot_ns = task->group_leader->start_boottime;
	identity->uid = __kuid_val(cred->euid);
	identity->gid = __kgid_val(cred->egid);
	if (pid_ns)
		identity->pid_namespace = pid_ns->ns.inum;
}

/* Context: the session's lock, which also keeps the leader from being freed. */
static void read_identity(struct jfrprof_session *session, struct jfrprof_thread *thread,
			  struct task_struct *task)
{
	struct jfrprof_thread_record *identity = &thread->identity;

	jfrprof_copy_name(identity->name, task);
	/* A task runs on for a moment after it has given up its pids and its leader. */
	if (!pid_alive(task))
		return;
	jfrprof_copy_name(identity->process_name, task->group_leader);
	identity->pid = task_tgid_nr_ns(task, session->pid_ns) ?: identity->pid;
	identity->tid = task_pid_nr_ns(task, session->pid_ns) ?: identity->tid;
	identity->inner_pid =
		task_tgid_nr_ns(task, task_active_pid_ns(task)) ?: identity->inner_pid;
	identity->process_start_ns = task->group_leader->start_time;
	identity->parent_pid = task_ppid_nr_ns(task, session->pid_ns);
	read_owner(identity, task);
	identity->flags = task->flags & PF_KTHREAD ? JFRPROF_THREAD_KERNEL : 0;
}

/* Takes over the caller's reference to @space. Context: the session's lock. */
static void bind_space(struct jfrprof_thread *thread, struct jfrprof_space *space)
{
	rcu_assign_pointer(thread->space, space);
	thread->identity.space_id = space ? space->id : 0;
	WRITE_ONCE(thread->announced, false);
}

static struct jfrprof_space *space_of(struct jfrprof_session *session,
				      struct jfrprof_thread *thread)
{
	return rcu_dereference_protected(thread->space, lockdep_is_held(&session->lock));
}

static bool counts_as_live(enum jfrprof_thread_state state)
{
	return state == JFRPROF_THREAD_RECORDED || state == JFRPROF_THREAD_AWAITING_EXEC;
}

static bool publish(struct jfrprof_session *session, struct jfrprof_thread *thread,
		    struct jfrprof_space **spare, struct jfrprof_space *parent_space)
{
	struct task_struct *task = thread->task;
	unsigned long flags;
	bool is_new;

	/* Either this sees the mm after an exec, or the exec probe sees the thread. */
	task_lock(task);
	raw_spin_lock_irqsave(&session->lock, flags);
	is_new = !jfrprof_thread_find(session, task);
	if (is_new) {
		thread->identity.thread_id = ++session->threads.last_id;
		read_identity(session, thread, task);
		if (task->mm && !(task->flags & PF_KTHREAD))
			bind_space(thread, jfrprof_space_get(session, task, spare, parent_space));
		atomic_inc(&session->threads.nr_live);
		hlist_add_head_rcu(&thread->hash, jfrprof_thread_bucket(session, task));
	}
	raw_spin_unlock_irqrestore(&session->lock, flags);
	task_unlock(task);
	return is_new;
}

int jfrprof_thread_add(struct jfrprof_session *session, struct task_struct *task,
		       const struct jfrprof_thread_origin *origin, gfp_t gfp)
{
	struct jfrprof_memory *memory = &session->memory;
	struct jfrprof_thread *thread;
	struct jfrprof_space *spare;
	int err = -ENOMEM;

	thread = jfrprof_alloc(memory, JFRPROF_MEMORY_THREADS, sizeof(*thread), gfp);
	spare = jfrprof_space_alloc(session, gfp);
	if (!thread || !spare)
		goto out_free;
	thread->task = task;
	atomic_set(&thread->state, origin->state);
	thread->follow_children = origin->follow_children;
	jfrprof_absence_init(&thread->absence, origin->newborn);
	err = 0;
	rcu_read_lock();
	if (publish(session, thread, &spare, origin->parent_space)) {
		/*
		 * Either the task's last switch finds the entry or we see its state. Pairs with
		 * smp_mb__after_spinlock() in __schedule().
		 */
		smp_mb();
		if (READ_ONCE(task->__state) & TASK_DEAD)
			jfrprof_thread_set_state(session, thread, JFRPROF_THREAD_DEAD);
		if (!origin->newborn)
			jfrprof_thread_introduce(session, thread, task);
		thread = NULL;
	}
	rcu_read_unlock();
out_free:
	jfrprof_space_discard(session, spare);
	jfrprof_free(memory, JFRPROF_MEMORY_THREADS, thread, sizeof(*thread));
	return err;
}

void jfrprof_thread_exec(struct jfrprof_session *session, struct jfrprof_thread *thread)
{
	struct jfrprof_space *spare = jfrprof_space_alloc(session, GFP_ATOMIC), *old;
	unsigned long flags;

	if (!spare)
		jfrprof_count(session, THREADS_MISSED, 1);
	raw_spin_lock_irqsave(&session->lock, flags);
	old = space_of(session, thread);
	memset(&thread->last_fault, 0, sizeof(thread->last_fault));
	read_identity(session, thread, current);
	bind_space(thread, jfrprof_space_get(session, current, &spare, NULL));
	if (old)
		jfrprof_space_put_at_exec(session, old);
	raw_spin_unlock_irqrestore(&session->lock, flags);
	jfrprof_space_discard(session, spare);
}

enum jfrprof_thread_state jfrprof_thread_set_state(struct jfrprof_session *session,
						   struct jfrprof_thread *thread,
						   enum jfrprof_thread_state state)
{
	int old = atomic_read(&thread->state), change;

	do {
		if (old == state || old == JFRPROF_THREAD_DEAD)
			return old;
	} while (!atomic_try_cmpxchg(&thread->state, &old, state));

	change = counts_as_live(state) - counts_as_live(old);
	if (change && !atomic_add_return(change, &session->threads.nr_live))
		jfrprof_request(session, JFRPROF_REQUEST_WAKE);
	if (state == JFRPROF_THREAD_DEAD) {
		WRITE_ONCE(thread->task, NULL);
		llist_add(&thread->dead, &session->threads.dead);
		jfrprof_request(session, JFRPROF_REQUEST_REAP);
	}
	return old;
}

/* @task may be NULL, to use the names last seen. Context: any but the scheduler's probe. */
bool jfrprof_thread_announce_slow(struct jfrprof_session *session, struct jfrprof_thread *thread,
				  struct task_struct *task, enum jfrprof_fill fill)
{
	struct jfrprof_thread_record before;
	struct jfrprof_space *space;
	unsigned long flags;
	bool announced;

	raw_spin_lock_irqsave(&session->lock, flags);
	before = thread->identity;
	if (task)
		read_identity(session, thread, task);
	space = space_of(session, thread);
	if (space)
		thread->identity.flags |= jfrprof_space_traits(space);
	announced = (thread->announced && !memcmp(&before, &thread->identity, sizeof(before))) ||
		    jfrprof_record_write(session, JFRPROF_RECORD_THREAD, &thread->identity, fill);
	if (announced && space)
		jfrprof_space_mark_known(space);
	thread->known |= announced;
	/* Pairs with the acquire in jfrprof_thread_announce(). */
	smp_store_release(&thread->announced, announced);
	raw_spin_unlock_irqrestore(&session->lock, flags);
	return announced;
}

void jfrprof_thread_introduce(struct jfrprof_session *session, struct jfrprof_thread *thread,
			      struct task_struct *task)
{
	const struct jfrprof_space *space = rcu_dereference(thread->space);

	if ((READ_ONCE(session->config.alloc_interval_bytes) ||
	     READ_ONCE(session->config.resident_interval_bytes)) &&
	    jfrprof_thread_recorded(thread) && space && !READ_ONCE(space->known))
		jfrprof_thread_announce_slow(session, thread, task, JFRPROF_FILL_EMITTED);
}

static bool report_lost_periods(struct jfrprof_session *session, u64 thread_id, atomic64_t *lost)
{
	struct jfrprof_cpu_lost_record record = { .thread_id = thread_id };

	record.periods = atomic64_read(lost);
	if (!record.periods)
		return true;
	if (!jfrprof_record_write(session, JFRPROF_RECORD_CPU_LOST, &record,
				  JFRPROF_FILL_DEFINITIONS))
		return false;
	atomic64_sub(record.periods, lost);
	return true;
}

static bool report_thread_losses(struct jfrprof_session *session, struct jfrprof_thread *thread)
{
	if (!atomic64_read(&thread->lost_periods))
		return true;
	return jfrprof_thread_announce_slow(session, thread, NULL, JFRPROF_FILL_DEFINITIONS) &&
	       report_lost_periods(session, thread->identity.thread_id, &thread->lost_periods);
}

bool jfrprof_threads_report_losses(struct jfrprof_session *session)
{
	struct jfrprof_thread *thread;
	int bucket;

	lockdep_assert_held(&session->reclaim_mutex);
	jfrprof_for_each_thread(session, bucket, thread)
		if (!report_thread_losses(session, thread))
			return false;
	return report_lost_periods(session, 0, &session->threads.orphan_periods);
}

/* The thread may be running, so each sum can be one wait behind. The next record makes up for it. */
static u64 read_wait_totals(const struct jfrprof_absence *absence, bool with_short,
			    struct jfrprof_wait_totals_record *record)
{
	u64 sum = READ_ONCE(absence->short_lane.total);
	int lane;

	/* Within the first period a thread may have had no sample; those that had one stand for it. */
	if (!with_short || sum < JFRPROF_LEAST_SHORT_PERIOD_NS)
		sum = 0;
	record->total_ns[JFRPROF_LANE_SHORT] = sum;
	record->ended_ns[JFRPROF_LANE_SHORT] = READ_ONCE(absence->left_at);
	for (lane = 0; lane < JFRPROF_LANE_SHORT; lane++) {
		const struct jfrprof_stall_lane *stalls = &absence->stall_lanes[lane];

		record->total_ns[lane] = READ_ONCE(stalls->sampled.total);
		record->count[lane] = READ_ONCE(stalls->nr_sampled);
		record->ended_ns[lane] = READ_ONCE(stalls->ended_at);
		sum += record->total_ns[lane];
	}
	return sum;
}

bool jfrprof_thread_report_waits(struct jfrprof_session *session, struct jfrprof_thread *thread)
{
	struct jfrprof_wait_totals_record record = { .thread_id = thread->identity.thread_id };
	u64 sum =
		read_wait_totals(&thread->absence,
				 jfrprof_session_has(session, JFRPROF_CONFIG_SHORT_WAITS), &record);

	lockdep_assert_held(&session->reclaim_mutex);
	if (sum <= thread->absence.reported_ns ||
	    !jfrprof_session_has(session, JFRPROF_CONFIG_WEIGHTED_WAITS))
		return true;
	if (!jfrprof_thread_announce_slow(session, thread, NULL, JFRPROF_FILL_FREES) ||
	    !jfrprof_record_write(session, JFRPROF_RECORD_WAIT_TOTALS, &record, JFRPROF_FILL_FREES))
		return false;
	thread->absence.reported_ns = sum;
	return true;
}

/* The stack is gone, but without this sample short threads would get less than their share. */
static void report_last_sample(struct jfrprof_session *session, struct jfrprof_thread *thread)
{
	const struct {
		struct jfrprof_cpu_sample_record sample;
		struct jfrprof_stack stack;
	} record = {
		.sample = { .thread_id = thread->identity.thread_id,
			    .period_ns = thread->clock.period,
			    .periods = 1 },
		.stack.end = JFRPROF_STACK_NO_USER,
	};

	if (!thread->owes_sample)
		return;
	thread->owes_sample = false;
	jfrprof_count(session, PERIODS, 1);
	if (jfrprof_thread_announce_slow(session, thread, NULL, JFRPROF_FILL_SAMPLES) &&
	    jfrprof_record_write_bytes(session, JFRPROF_RECORD_CPU_SAMPLE, &record,
				       sizeof(record.sample), sizeof(record),
				       JFRPROF_FILL_SAMPLES)) {
		jfrprof_count(session, SAMPLES, 1);
		jfrprof_count(session, STACKS_NO_USER, 1);
	} else {
		jfrprof_count(session, PERIODS_LOST, 1);
		atomic64_inc(&thread->lost_periods);
	}
}

/*
 * Only a thread that the reader knows waits for room, and making one known takes room, so a stuck
 * reader cannot make dead threads pile up.
 */
static bool report_end(struct jfrprof_session *session, struct jfrprof_thread *thread)
{
	struct jfrprof_thread_end_record record = { .thread_id = thread->identity.thread_id };
	bool reported;

	report_last_sample(session, thread);
	reported = report_thread_losses(session, thread);
	reported &= jfrprof_thread_report_waits(session, thread);
	if (!thread->known) {
		atomic64_add(atomic64_xchg(&thread->lost_periods, 0),
			     &session->threads.orphan_periods);
		return true;
	}
	return reported && jfrprof_record_write(session, JFRPROF_RECORD_THREAD_END, &record,
						JFRPROF_FILL_DEFINITIONS);
}

static void unpublish(struct jfrprof_session *session, struct jfrprof_thread *thread,
		      struct list_head *unpublished)
{
	raw_spin_lock_irq(&session->lock);
	hash_del_rcu(&thread->hash);
	if (space_of(session, thread))
		jfrprof_space_put(session, space_of(session, thread));
	raw_spin_unlock_irq(&session->lock);
	list_add(&thread->ending, unpublished);
}

bool jfrprof_threads_unpublish(struct jfrprof_session *session, struct list_head *unpublished)
{
	struct llist_node *dead = llist_reverse_order(llist_del_all(&session->threads.dead));
	struct jfrprof_thread *thread, *next;

	llist_for_each_entry_safe(thread, next, dead, dead)
		list_add_tail(&thread->ending, &session->threads.ending);
	list_for_each_entry_safe(thread, next, &session->threads.ending, ending) {
		if (report_end(session, thread)) {
			list_del(&thread->ending);
			unpublish(session, thread, unpublished);
		}
		cond_resched();
	}
	return list_empty(&session->threads.ending);
}

void jfrprof_threads_free(struct jfrprof_session *session, struct list_head *unpublished)
{
	struct jfrprof_thread *thread, *next;

	list_for_each_entry_safe(thread, next, unpublished, ending)
		jfrprof_free(&session->memory, JFRPROF_MEMORY_THREADS, thread, sizeof(*thread));
}

void jfrprof_threads_init(struct jfrprof_session *session)
{
	INIT_LIST_HEAD(&session->threads.ending);
}

/* Spaces are destroyed whatever their counts, so the references to them can be left. */
void jfrprof_threads_destroy(struct jfrprof_session *session)
{
	struct jfrprof_thread *thread;
	struct hlist_node *next;
	int bucket;

	for (bucket = 0; bucket < session->nr_buckets; bucket++)
		hlist_for_each_entry_safe(thread, next, &session->threads_by_task[bucket], hash)
			jfrprof_free(&session->memory, JFRPROF_MEMORY_THREADS, thread,
				     sizeof(*thread));
}

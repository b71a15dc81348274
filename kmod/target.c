// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "core/request.h"
#include "events/sampler.h"
#include "events/stall.h"
#include "target.h"
#include "track/space.h"
#include "track/thread.h"

/* Tasks that one pass over the task list picks up. */
#define BATCH_SIZE 4096

struct task_batch {
	unsigned int count;
	bool any_live;
	struct task_struct *tasks[BATCH_SIZE]; /* with a reference each */
};

/* For the targets that are not chosen by descent. Context: RCU. */
static bool covers(const struct jfrprof_session *session, struct task_struct *task)
{
	switch (jfrprof_target_kind(session)) {
	case JFRPROF_TARGET_ALL:
		return task->pid; /* the idle tasks have none */
	case JFRPROF_TARGET_CGROUP:
		return task->pid && jfrprof_in_target_cgroup(session, task);
	default:
		return false;
	}
}

/* Context: RCU. */
static void follow_move(struct jfrprof_session *session, struct jfrprof_thread *thread, bool inside)
{
	struct jfrprof_space *space = rcu_dereference(thread->space);

	if (inside == jfrprof_thread_recorded(thread))
		return;
	if (inside) {
		jfrprof_stall_watch_thread(thread);
		jfrprof_thread_set_state(session, thread, JFRPROF_THREAD_RECORDED);
		return;
	}
	jfrprof_thread_set_state(session, thread, JFRPROF_THREAD_OUTSIDE);
	/* The process's library will learn that it is no target, and stop reporting frees. */
	if (space) {
		local_irq_disable();
		jfrprof_space_lose_frees(session, space);
		local_irq_enable();
	}
}

/* Context: RCU. */
static void consider(struct jfrprof_session *session, struct task_struct *task, bool wanted,
		     struct task_batch *batch)
{
	struct jfrprof_thread *thread = jfrprof_thread_find(session, task);

	if (task->flags & PF_EXITING)
		return;
	batch->any_live = true;
	if (thread && session->targets.cgroup)
		follow_move(session, thread, wanted);
	if (!thread && wanted && batch->count < BATCH_SIZE)
		batch->tasks[batch->count++] = get_task_struct(task);
}

/* Of @process, or if that is NULL of the whole machine. */
static void collect_missing(struct jfrprof_session *session, struct pid *process,
			    struct task_batch *batch)
{
	struct task_struct *leader, *task;

	batch->count = 0;
	rcu_read_lock();
	if (process) {
		leader = pid_task(process, PIDTYPE_TGID);
		if (leader)
			for_each_thread(leader, task)
				consider(session, task, true, batch);
	} else {
		for_each_process_thread(leader, task)
			consider(session, task, covers(session, task), batch);
	}
	rcu_read_unlock();
}

/*
 * The probes are in place, so a thread in the table brings in those that it starts. One that is
 * not there yet may start others unseen, so look until a pass finds nothing.
 */
static int add_existing(struct jfrprof_session *session, struct pid *process,
			const struct jfrprof_thread_origin *origin)
{
	struct task_batch *batch = kvmalloc(sizeof(*batch), GFP_KERNEL | __GFP_NOWARN);
	unsigned int i;
	int err = 0;

	if (!batch)
		return -ENOMEM;
	batch->any_live = false;
	do {
		collect_missing(session, process, batch);
		for (i = 0; i < batch->count; i++) {
			if (!err)
				err = jfrprof_thread_add(session, batch->tasks[i], origin,
							 GFP_KERNEL);
			put_task_struct(batch->tasks[i]);
			cond_resched();
		}
		if (!err && fatal_signal_pending(current))
			err = -EINTR;
	} while (batch->count && !err);
	if (!err && !batch->any_live)
		err = -ESRCH;
	kvfree(batch);
	return err;
}

static struct pid *get_process(struct jfrprof_session *session, pid_t number)
{
	struct task_struct *task;
	struct pid *process;

	rcu_read_lock();
	task = pid_task(find_pid_ns(number, session->pid_ns), PIDTYPE_PID);
	process = task ? get_task_pid(task, PIDTYPE_TGID) : NULL;
	rcu_read_unlock();
	return process;
}

static int get_cgroup(const struct jfrprof_attach *attach, struct jfrprof_target *target)
{
	target->cgroup = cgroup_get_from_fd(attach->id);
	if (IS_ERR(target->cgroup))
		return PTR_ERR(target->cgroup);
	if (!attach->path_below)
		return 0;
	target->path = jfrprof_cgroup_path_read(u64_to_user_ptr(attach->path_below));
	if (IS_ERR(target->path))
		cgroup_put(target->cgroup);
	return PTR_ERR_OR_ZERO(target->path);
}

int jfrprof_target_get(struct jfrprof_session *session, const struct jfrprof_attach *attach,
		       struct jfrprof_target *target)
{
	enum jfrprof_target_kind so_far = session->targets.kind;

	*target = (struct jfrprof_target){ .kind = attach->kind, .flags = attach->flags };
	if (attach->path_below && attach->kind != JFRPROF_TARGET_CGROUP)
		return -EINVAL;
	if (attach->kind == JFRPROF_TARGET_PROCESS) {
		target->process = get_process(session, attach->id);
		if (!target->process)
			return -ESRCH;
	} else if (attach->flags ||
		   (attach->kind != JFRPROF_TARGET_CGROUP && attach->kind != JFRPROF_TARGET_ALL)) {
		return -EINVAL;
	} else if (attach->kind == JFRPROF_TARGET_CGROUP) {
		int err = get_cgroup(attach, target);

		if (err)
			return err;
	}
	/* Only processes can be added to one another. */
	if (so_far && !(so_far == JFRPROF_TARGET_PROCESS && target->process)) {
		jfrprof_target_put(target);
		return -EBUSY;
	}
	return 0;
}

void jfrprof_target_put(struct jfrprof_target *target)
{
	put_pid(target->process);
	kfree(target->path);
	if (target->cgroup)
		cgroup_put(target->cgroup);
}

static int add_process(struct jfrprof_session *session, const struct jfrprof_target *target)
{
	const struct jfrprof_thread_origin origin = {
		.state = target->flags & JFRPROF_ATTACH_AT_EXEC ? JFRPROF_THREAD_AWAITING_EXEC :
								  JFRPROF_THREAD_RECORDED,
		.follow_children = target->flags & JFRPROF_ATTACH_CHILDREN,
	};
	int err = add_existing(session, target->process, &origin);

	if (!err && session->targets.nr_listed_pids < JFRPROF_MAX_LISTED_PIDS) {
		session->targets.listed_pids[session->targets.nr_listed_pids] =
			pid_nr(target->process);
		/* The entry first. Pairs with the acquire in jfrprof_target_pids(). */
		smp_store_release(&session->targets.nr_listed_pids,
				  session->targets.nr_listed_pids + 1);
	}
	return err;
}

static const struct jfrprof_thread_origin found_running = { .state = JFRPROF_THREAD_RECORDED };

int jfrprof_target_add(struct jfrprof_session *session, struct jfrprof_target *target)
{
	if (!session->targets.kind) {
		WRITE_ONCE(session->targets.cgroup, target->cgroup);
		WRITE_ONCE(session->targets.path, target->path);
		/* The session has taken both over. */
		target->cgroup = NULL;
		target->path = NULL;
		/* The cgroup first. Pairs with the acquire in jfrprof_target_kind(). */
		smp_store_release(&session->targets.kind, target->kind);
	}
	return target->process ? add_process(session, target) :
				 add_existing(session, NULL, &found_running);
}

void jfrprof_target_rescan(struct jfrprof_session *session)
{
	jfrprof_scan_begin(session);
	if (add_existing(session, NULL, &found_running) == -ENOMEM)
		jfrprof_count(session, THREADS_MISSED, 1);
	jfrprof_sampler_resync(session);
	jfrprof_scan_end(session);
	jfrprof_spaces_notify_libraries(session);
}

void jfrprof_target_cgroup_path(const struct jfrprof_session *session, char *text, size_t size)
{
	size_t length;

	cgroup_path(session->targets.cgroup, text, size);
	length = strnlen(text, size - 1);
	text[length] = 0;
	/* The root's path, "/", ends in a slash already. */
	if (session->targets.path)
		snprintf(text + length, size - length, "%s%s", length > 1 ? "/" : "",
			 session->targets.path->text);
}

void jfrprof_targets_destroy(struct jfrprof_session *session)
{
	kfree(session->targets.path);
	if (session->targets.cgroup)
		cgroup_put(session->targets.cgroup);
}

/* A probe cannot sleep. GFP_ATOMIC is fair: an entry is small beside the new task itself. */
static void add_in_probe(struct jfrprof_session *session, struct task_struct *task,
			 const struct jfrprof_thread_origin *origin)
{
	if (jfrprof_thread_add(session, task, origin, GFP_ATOMIC))
		jfrprof_count(session, THREADS_MISSED, 1);
}

void jfrprof_on_new_task(void *data, struct task_struct *task, jfrprof_clone_flags_t flags)
{
	struct jfrprof_thread_origin origin = { .state = JFRPROF_THREAD_RECORDED, .newborn = true };
	struct jfrprof_session *session = data;
	struct jfrprof_thread *parent;
	bool wanted;

	/* The task is on its lists. Pairs with the barrier in jfrprof_thread_add(). */
	smp_mb();
	rcu_read_lock();
	parent = jfrprof_thread_find(session, current);
	wanted = covers(session, task);
	if (parent) {
		origin.parent_space = rcu_dereference(parent->space);
		if (jfrprof_target_kind(session) == JFRPROF_TARGET_PROCESS) {
			wanted = parent->follow_children || (flags & CLONE_THREAD);
			origin.follow_children = parent->follow_children;
			origin.state = atomic_read(&parent->state);
		}
	}
	if (wanted)
		add_in_probe(session, task, &origin);
	rcu_read_unlock();
}

void jfrprof_on_exec(void *data, struct task_struct *task, pid_t old_pid,
		     struct linux_binprm *binprm)
{
	struct jfrprof_session *session = data;
	struct jfrprof_thread *thread;
	unsigned long flags;

	rcu_read_lock();
	thread = jfrprof_thread_find(session, task);
	if (thread) {
		jfrprof_thread_exec(session, thread);
		if (atomic_read(&thread->state) == JFRPROF_THREAD_AWAITING_EXEC)
			jfrprof_thread_set_state(session, thread, JFRPROF_THREAD_RECORDED);
		else if (covers(session, task))
			follow_move(session, thread, true);
	} else if (covers(session, task)) {
		/* Joining a cgroup and then running a program is too quick for the rescan. */
		add_in_probe(session, task, &found_running);
	}
	if (thread)
		jfrprof_thread_introduce(session, thread, task);
	local_irq_save(flags);
	jfrprof_sampler_resync_here(session);
	local_irq_restore(flags);
	rcu_read_unlock();
}

/* Adding a thread takes task_lock(), which cannot nest in the locks held here. */
void jfrprof_on_cgroup_move(void *data, struct cgroup *destination, const char *path,
			    struct task_struct *task, bool whole_process)
{
	struct jfrprof_session *session = data;

	rcu_read_lock();
	if (covers(session, task) || jfrprof_thread_find(session, task))
		jfrprof_request(session, JFRPROF_REQUEST_RESCAN);
	rcu_read_unlock();
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/math64.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core/compat.h"
#include "events/load.h"
#include "track/space.h"
#include "track/thread.h"

#define BATCH_SIZE 64

/* One call. The loads of a hash bucket wait in the batch, since RCU forbids copying them out. */
struct round {
	struct jfrprof_session *session;
	struct jfrprof_measure *request;
	unsigned int count;
	struct jfrprof_load batch[BATCH_SIZE];
};

static void add_thread_time(struct jfrprof_cpu_reading *reading, const struct task_struct *task)
{
	reading->total_ns += READ_ONCE(task->se.sum_exec_runtime);
	reading->user_ns += READ_ONCE(task->utime);
	reading->system_ns += READ_ONCE(task->stime);
}

/* Returns false if a thread ended meanwhile, whose time may be in twice or not at all. */
static bool read_process_time(struct jfrprof_cpu_reading *reading, struct task_struct *task)
{
	struct signal_struct *signal = task->signal;
	unsigned int sequence = read_seqbegin(&signal->stats_lock);
	struct task_struct *each;

	*reading = (struct jfrprof_cpu_reading){ signal->sum_sched_runtime, signal->utime,
						 signal->stime, true };
	for_each_thread(task, each)
		add_thread_time(reading, each);
	return !read_seqretry(&signal->stats_lock, sequence);
}

/* Where no tick fell between the two readings, the whole life's ticks divide the time. */
static u64 user_part(const struct jfrprof_cpu_reading *before,
		     const struct jfrprof_cpu_reading *now)
{
	u64 total = now->total_ns - before->total_ns;
	s64 user = now->user_ns - before->user_ns, system = now->system_ns - before->system_ns;

	if (user < 0 || system < 0 || !(user + system)) {
		user = now->user_ns;
		system = now->system_ns;
	}
	return system ? mul_u64_u64_div_u64(total, user, user + system) : total;
}

/* Adds the time from @reported to @now to the batch, or returns NULL if that is to wait. */
static struct jfrprof_load *add_load(struct round *round, struct jfrprof_cpu_reading *reported,
				     const struct jfrprof_cpu_reading *now,
				     struct task_struct *task)
{
	struct jfrprof_load *load = round->batch + round->count;

	if (!reported->is_taken && task->start_time < round->session->loads.measured_at)
		*reported = *now;
	reported->is_taken = true;
	if (now->total_ns < reported->total_ns + JFRPROF_MIN_LOAD_NS ||
	    round->count == BATCH_SIZE ||
	    round->request->out_nr_loads + round->count == round->request->capacity)
		return NULL;
	*load = (struct jfrprof_load){ .pid = task_tgid_nr_ns(task, round->session->pid_ns),
				       .user_ns = user_part(reported, now) };
	load->system_ns = now->total_ns - reported->total_ns - load->user_ns;
	jfrprof_copy_name(load->name, task);
	*reported = *now;
	round->count++;
	return load;
}

static u64 resident_bytes(const struct jfrprof_space *space)
{
	return (u64)get_mm_rss(space->mm) << PAGE_SHIFT;
}

/* An exec brings a new space, which goes on from where the one thread that is left had got to. */
static void resume_after_exec(struct jfrprof_cpu_reading *reported,
			      const struct jfrprof_cpu_reading *process,
			      const struct jfrprof_thread *thread)
{
	*reported = *process;
	reported->total_ns -=
		min(thread->load.seen_ns - thread->load.reported.total_ns, process->total_ns);
}

static void measure_process(struct round *round, struct jfrprof_space *space,
			    const struct jfrprof_thread *thread, struct task_struct *task)
{
	struct jfrprof_cpu_reading now;
	struct jfrprof_load *load;

	space->load.cpu_round = round->session->loads.round;
	if (!read_process_time(&now, task) && !read_process_time(&now, task))
		return;
	if (!space->load.reported.is_taken && thread->load.reported.is_taken)
		resume_after_exec(&space->load.reported, &now, thread);
	load = add_load(round, &space->load.reported, &now, READ_ONCE(task->group_leader));
	if (load)
		load->resident_bytes = resident_bytes(space);
}

/* After STOP no probe clears thread->task, so the pid must vouch for it. Context: RCU. */
static struct task_struct *live_task(struct jfrprof_session *session,
				     const struct jfrprof_thread *thread)
{
	struct task_struct *task = READ_ONCE(thread->task);

	/* One that awaits its exec is read too, so that its first round has a beginning. */
	if (!task || atomic_read(&thread->state) == JFRPROF_THREAD_OUTSIDE)
		return NULL;
	if (session->stopped &&
	    task != pid_task(find_pid_ns(READ_ONCE(thread->identity.tid), session->pid_ns),
			     PIDTYPE_PID))
		return NULL;
	return pid_alive(task) ? task : NULL;
}

/* Context: RCU. */
static void measure_thread(struct round *round, struct jfrprof_thread *thread)
{
	struct task_struct *task = live_task(round->session, thread);
	struct jfrprof_space *space = rcu_dereference(thread->space);
	struct jfrprof_cpu_reading now = { .is_taken = true };
	u32 number = round->session->loads.round;
	struct jfrprof_load *load;
	bool has_run;

	if (!task)
		return;
	/* The child of a vfork() only borrows its memory. */
	if (space && space->owner != task->tgid)
		space = NULL;
	if (space && space->load.resident_round != number) {
		space->load.resident_round = number;
		round->request->out_resident_bytes += resident_bytes(space);
	}
	add_thread_time(&now, task);
	has_run = now.total_ns != thread->load.seen_ns;
	thread->load.seen_ns = now.total_ns;
	if (space && has_run && space->load.cpu_round != number)
		measure_process(round, space, thread, task);
	load = add_load(round, &thread->load.reported, &now, task);
	/* A kernel thread is a process of its own, and is listed as that. */
	if (load && space)
		load->tid = task_pid_nr_ns(task, round->session->pid_ns);
}

static int copy_batch(struct round *round)
{
	struct jfrprof_load __user *loads = u64_to_user_ptr(round->request->loads);

	if (copy_to_user(loads + round->request->out_nr_loads, round->batch,
			 array_size(round->count, sizeof(*loads))))
		return -EFAULT;
	round->request->out_nr_loads += round->count;
	round->count = 0;
	return 0;
}

static int measure_bucket(struct round *round, struct hlist_head *bucket)
{
	struct jfrprof_thread *thread;

	rcu_read_lock();
	hlist_for_each_entry_rcu(thread, bucket, hash)
		measure_thread(round, thread);
	rcu_read_unlock();
	cond_resched();
	return round->count ? copy_batch(round) : 0;
}

static bool are_eight_empty(const struct hlist_head *buckets)
{
	unsigned long any = 0;
	int i;

#pragma GCC unroll 8
	for (i = 0; i < 8; i++)
		any |= (unsigned long)data_race(buckets[i].first);
	return !any;
}

int jfrprof_measure_loads(struct jfrprof_session *session, struct jfrprof_measure *request)
{
	struct round *round = kmalloc(sizeof(*round), GFP_KERNEL | __GFP_NOWARN);
	struct hlist_head *buckets = session->threads_by_task;
	u64 began_at = ktime_get_ns();
	int i, err = 0;

	if (!round)
		return -ENOMEM;
	round->session = session;
	round->request = request;
	round->count = 0;
	request->out_nr_loads = 0;
	request->out_resident_bytes = 0;
	mutex_lock(&session->control_mutex);
	if (!session->loads.round++)
		session->loads.measured_at = began_at;
	for (i = 0; i < session->nr_buckets && !err; i++) {
		/* Nearly all are empty, so eight are passed over at once. */
		if (i % 8 == 0 && are_eight_empty(&buckets[i]))
			i += 7;
		else if (!hlist_empty(&buckets[i]))
			err = measure_bucket(round, &buckets[i]);
	}
	session->loads.measured_at = began_at;
	mutex_unlock(&session->control_mutex);
	kfree(round);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/random.h>
#include <linux/sched/clock.h>
#include <linux/smp.h>
#include <linux/tick.h>

#include "arch/x86_64/quick_clock.h"
#include "core/compat.h"
#include "events/sampler.h"
#include "events/stall.h"
#include "stack/event_with_stack.h"

#define TIMER_MODE HRTIMER_MODE_ABS_PINNED_HARD
#define TIMER_IDLE U64_MAX
/* start_running() arms the timer only for an earlier expiry, and none is earlier than this. */
#define TIMER_FORBIDDEN 0

/* When the running thread's next sample is due, on the timer's clock. */
static u64 next_expiry(const struct jfrprof_cpu *cpu, u64 now)
{
	s64 wait = cpu->running->clock.due - (now + cpu->sampler.clock_offset);

	return max(now + max_t(s64, wait, 0), cpu->sampler.rest_until);
}

/*
 * The timer is only ever moved earlier. Cancelling it for every thread that leaves, and arming it
 * for the next, costs six times as much as letting it fire early now and then.
 */
static noinline void start_running(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
				   u64 cpu_time, bool exact, u64 now)
{
	u64 period = READ_ONCE(cpu->session->config.cpu_period_ns), expiry;

	cpu->running = thread;
	cpu->sampler.clock_offset = cpu_time - now;
	jfrprof_clock_follow(&thread->clock, period, cpu_time, exact, &cpu->sampler.seed);
	if (!period)
		return;
	expiry = next_expiry(cpu, now);
	if (unlikely(expiry < cpu->sampler.expiry)) {
		cpu->sampler.expiry = expiry;
		hrtimer_start(&cpu->sampler.timer, expiry, TIMER_MODE);
	}
}

static __always_inline bool is_recorded(const struct jfrprof_session *session,
					const struct jfrprof_thread *thread)
{
	return jfrprof_thread_recorded(thread) && !READ_ONCE(session->stopped);
}

/* Time that a thread runs without being recorded must not be made up for later. */
static __always_inline struct jfrprof_thread *if_recorded(const struct jfrprof_session *session,
							  struct jfrprof_thread *thread)
{
	if (!thread || likely(is_recorded(session, thread)))
		return thread;
	jfrprof_clock_stop(&thread->clock);
	return NULL;
}

/*
 * A dying thread can owe one period because the timer was late; report_last_sample() writes that
 * sample. Further periods were held back by rest_until, and count as lost.
 */
static noinline void thread_died(struct jfrprof_session *session, struct jfrprof_cpu *cpu,
				 struct task_struct *task)
{
	struct jfrprof_thread *thread = jfrprof_thread_find(session, task);
	u64 owed = 0;

	if (!thread)
		return;
	if (thread == cpu->running && thread->clock.period)
		owed = jfrprof_clock_advance(&thread->clock, task->se.sum_exec_runtime,
					     &cpu->sampler.seed);
	if (owed)
		jfrprof_thread_owe_sample(thread);
	if (owed > 1) {
		cpu->counters[JFRPROF_COUNT_PERIODS] += owed - 1;
		cpu->counters[JFRPROF_COUNT_PERIODS_LOST] += owed - 1;
		jfrprof_thread_lose_periods(thread, owed - 1);
	}
	cpu->running = NULL;
	jfrprof_thread_set_state(session, thread, JFRPROF_THREAD_DEAD);
}

/* As start_running(), which most switches can do without. */
static __always_inline void switch_in(const struct jfrprof_session *session,
				      struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
				      const struct task_struct *task, u64 now)
{
	/* This is exact here, and stale by the time a timer fires. */
	const u64 cpu_time = task->se.sum_exec_runtime, offset = cpu_time - now;
	const u64 period = READ_ONCE(session->config.cpu_period_ns);

	cpu->running = thread;
	cpu->sampler.clock_offset = offset;
	if (unlikely(thread->clock.exact_period != period ||
		     (thread->clock.due - offset < cpu->sampler.expiry && period)))
		start_running(cpu, thread, cpu_time, true, now);
}

/* Serves every switch. */
static noinline void switch_with_care(struct jfrprof_session *session, bool preempt,
				      struct task_struct *prev, struct task_struct *next,
				      unsigned int prev_state)
{
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	const u64 threshold = jfrprof_stall_threshold(session);
	struct jfrprof_thread *outgoing, *incoming;
	u64 now;

	if (prev_state & TASK_DEAD)
		thread_died(session, cpu, prev);
	outgoing = cpu->running;
	/* A scan may have added prev as it ran; its time on the CPU must not pass for a stall. */
	if (threshold && !outgoing && jfrprof_scan_in_progress(session))
		outgoing = jfrprof_thread_find(session, prev);
	cpu->running = NULL;
	incoming = if_recorded(session, jfrprof_thread_find(session, next));
	if (!incoming && !(outgoing && threshold))
		return;
	if (!jfrprof_quick_clock_read(&cpu->clock, &now))
		now = jfrprof_quick_clock_set(&cpu->clock);
	if (threshold && outgoing)
		jfrprof_stall_begin(session, outgoing, prev, preempt || task_is_running(prev), now);
	if (threshold && incoming)
		jfrprof_stall_end(cpu, incoming, next, now);
	if (incoming)
		switch_in(session, cpu, incoming, next, now);
}

/* The next two serve the common ones with no call, and so with few registers to save. */
static noinline notrace void switch_with_stalls(struct jfrprof_session *session, bool preempt,
						struct task_struct *prev, struct task_struct *next,
						struct jfrprof_cpu *cpu,
						struct jfrprof_thread *incoming)
{
	struct jfrprof_thread *outgoing = cpu->running;
	u64 now;

	if (!incoming && !outgoing)
		return;
	if (unlikely(!jfrprof_quick_clock_read(&cpu->clock, &now) ||
		     (outgoing && outgoing->absence.gave_up_at)) ||
	    unlikely(incoming && !(is_recorded(session, incoming) &&
				   jfrprof_stall_end_quietly(&incoming->absence, now)))) {
		switch_with_care(session, preempt, prev, next, 0);
		return;
	}
	if (outgoing)
		jfrprof_stall_leave(&outgoing->absence, prev, preempt || task_is_running(prev),
				    now);
	if (incoming)
		switch_in(session, cpu, incoming, next, now);
	else
		cpu->running = NULL;
}

static noinline notrace void switch_targets(struct jfrprof_session *session, bool preempt,
					    struct task_struct *prev, struct task_struct *next,
					    unsigned int prev_state, const struct hlist_node *chain)
{
	struct jfrprof_thread *incoming = jfrprof_thread_in_chain(chain, next);
	struct jfrprof_cpu *cpu;
	u64 now;

	if (unlikely((prev_state & TASK_DEAD) || jfrprof_scan_in_progress(session))) {
		switch_with_care(session, preempt, prev, next, prev_state);
		return;
	}
	cpu = this_cpu_ptr(session->cpus);
	if (jfrprof_stall_threshold(session))
		switch_with_stalls(session, preempt, prev, next, cpu, incoming);
	else if (!incoming)
		cpu->running = NULL;
	else if (likely(is_recorded(session, incoming) &&
			jfrprof_quick_clock_read(&cpu->clock, &now)))
		switch_in(session, cpu, incoming, next, now);
	else
		switch_with_care(session, preempt, prev, next, 0);
}

/* Every switch on the machine pays for this function, so it does nothing but look. */
notrace void jfrprof_on_switch(void *data, bool preempt, struct task_struct *prev,
			       struct task_struct *next, unsigned int prev_state)
{
	struct jfrprof_session *session = data;
	const struct hlist_node *chain = jfrprof_thread_chain(session, next);

	if (chain || this_cpu_read(session->cpus->running) ||
	    unlikely((prev_state & TASK_DEAD) || jfrprof_scan_in_progress(session)))
		switch_targets(session, preempt, prev, next, prev_state, chain);
}

/*
 * The scheduler last added to the total at exec_start. That is on the run queue's task clock, which
 * modules cannot read, and which lags by all the interrupt and stolen time that the kernel accounts.
 */
static u64 estimate_cpu_time(void)
{
	s64 since = sched_clock_cpu(smp_processor_id()) - current->se.exec_start;
	s64 limit = tick_nohz_full_cpu(smp_processor_id()) ? NSEC_PER_SEC : TICK_NSEC;

	return current->se.sum_exec_runtime + clamp_t(s64, since, 0, limit);
}

void jfrprof_sampler_resync_here(void *data)
{
	struct jfrprof_session *session = data;
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_thread *thread = if_recorded(session, jfrprof_thread_find(session, current));
	u64 now = ktime_get_ns();

	if (!thread)
		cpu->running = NULL;
	else if (thread == cpu->running)
		start_running(cpu, thread, now + cpu->sampler.clock_offset, false, now);
	else
		start_running(cpu, thread, estimate_cpu_time(), false, now);
}

/*
 * Whether @thread may be running on CPU @number with an outdated view. A task that is not on a run
 * queue, or that moves to another, has a switch-in ahead of it. One that is switched in just as it
 * leaves the cgroup can be missed, and has no events all the same: they check the cgroup.
 */
static bool needs_resync(struct jfrprof_session *session, const struct jfrprof_thread *thread,
			 const struct task_struct *task, unsigned int number)
{
	const bool is_running = READ_ONCE(per_cpu_ptr(session->cpus, number)->running) == thread;

	if (!jfrprof_thread_recorded(thread))
		return is_running;
	if (is_running)
		return READ_ONCE(thread->clock.period) != READ_ONCE(session->config.cpu_period_ns);
	return READ_ONCE(task->on_rq) || READ_ONCE(task->on_cpu);
}

static void find_outdated_cpus(struct jfrprof_session *session, struct cpumask *outdated)
{
	struct jfrprof_thread *thread;
	int bucket;

	/* The changes before the tasks' state. Pairs with smp_mb__after_spinlock() in __schedule(). */
	smp_mb();
	mutex_lock(&session->reclaim_mutex);
	jfrprof_for_each_thread(session, bucket, thread) {
		const struct task_struct *task;

		rcu_read_lock();
		task = READ_ONCE(thread->task);
		if (task) {
			const unsigned int number = task_cpu(task);

			if (needs_resync(session, thread, task, number))
				__cpumask_set_cpu(number, outdated);
		}
		rcu_read_unlock();
		cond_resched();
	}
	mutex_unlock(&session->reclaim_mutex);
}

/* Leaves alone the CPUs for which nothing has changed, since some may be isolated. */
void jfrprof_sampler_resync(struct jfrprof_session *session)
{
	cpumask_var_t outdated;

	if (!zalloc_cpumask_var(&outdated, GFP_KERNEL | __GFP_NOWARN)) {
		on_each_cpu(jfrprof_sampler_resync_here, session, true);
		return;
	}
	find_outdated_cpus(session, outdated);
	on_each_cpu_mask(outdated, jfrprof_sampler_resync_here, session, true);
	free_cpumask_var(outdated);
}

/*
 * Time on the CPU includes what a hypervisor stole and what interrupts took, which the kernel may
 * not charge. sum_exec_runtime is at most a tick old, so keep the thread's clock within two ticks
 * of that total. Returns whether the clock had to be set back.
 */
static bool follow_scheduler(struct jfrprof_cpu *cpu, u64 now)
{
	u64 charged = READ_ONCE(current->se.sum_exec_runtime);
	s64 ahead = now + cpu->sampler.clock_offset - charged;

	if (unlikely(ahead < 0))
		cpu->sampler.clock_offset -= ahead;
	if (likely(ahead <= 2 * TICK_NSEC) || tick_nohz_full_cpu(smp_processor_id()))
		return false;
	cpu->sampler.clock_offset -= ahead - 2 * TICK_NSEC;
	return true;
}

/* Returns the time at which the sample was finished. */
static u64 take_sample(struct jfrprof_cpu *cpu, u64 periods, u64 now)
{
	struct jfrprof_thread *thread = cpu->running;
	const u64 start = now, period = thread->clock.period;
	u64 gap;

	periods = min_t(u64, periods, U32_MAX);
	cpu->counters[JFRPROF_COUNT_PERIODS] += periods;
	now = jfrprof_sample_write(cpu, period, periods, now);
	/* The bound is for a virtual CPU that was paused in the middle of a sample. */
	gap = jfrprof_sample_gap(min_t(u64, now - start, 10 * NSEC_PER_MSEC),
				 READ_ONCE(jfrprof_nr_sessions));
	cpu->counters[JFRPROF_COUNT_BACKOFFS] += gap >= period;
	cpu->sampler.rest_until = now + gap;
	return now;
}

/* Context: a hard interrupt on the timer's own CPU. */
static enum hrtimer_restart on_timer(struct hrtimer *timer)
{
	struct jfrprof_cpu *cpu = container_of(timer, struct jfrprof_cpu, sampler.timer);
	struct jfrprof_thread *thread = cpu->running;
	u64 now, periods, least_wait = JFRPROF_MIN_SAMPLE_GAP_NS / 4;

	cpu->sampler.expiry = TIMER_IDLE;
	if (!thread || !thread->clock.period)
		return HRTIMER_NORESTART;
	now = ktime_get_ns();
	/* Until the scheduler's total moves, the thread's clock will not either. */
	if (unlikely(follow_scheduler(cpu, now)))
		least_wait = min_t(u64, TICK_NSEC, thread->clock.period) / 2;
	periods = jfrprof_clock_advance(&thread->clock, now + cpu->sampler.clock_offset,
					&cpu->sampler.seed);
	if (periods && jfrprof_target_still_covers_current(cpu->session))
		now = take_sample(cpu, periods, now);
	cpu->sampler.expiry = max(next_expiry(cpu, now), now + least_wait);
	hrtimer_set_expires(timer, cpu->sampler.expiry);
	return HRTIMER_RESTART;
}

void jfrprof_sampler_init(struct jfrprof_cpu *cpu)
{
	cpu->sampler.seed = get_random_u64() | 1;
	hrtimer_setup(&cpu->sampler.timer, on_timer, CLOCK_MONOTONIC, TIMER_MODE);
	cpu->sampler.expiry = TIMER_FORBIDDEN;
}

void jfrprof_sampler_allow(struct jfrprof_cpu *cpu)
{
	if (cpu->sampler.expiry == TIMER_FORBIDDEN)
		cpu->sampler.expiry = TIMER_IDLE;
}

void jfrprof_sampler_forbid(struct jfrprof_cpu *cpu)
{
	cpu->sampler.expiry = TIMER_FORBIDDEN;
	hrtimer_cancel(&cpu->sampler.timer);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "core/compat.h"
#include "core/ring_writer.h"
#include "events/stall.h"
#include "events/stall_choice.h"
#include "events/title.h"
#include "events/wait_kind.h"
#include "events/waking.h"
#include "stack/event_with_stack.h"
#include "track/runtime.h"

static const struct jfrprof_event_kind stall_kind = {
	.type = JFRPROF_RECORD_STALL,
	.size = sizeof(struct jfrprof_stall_record),
	.fill = JFRPROF_FILL_FREES, /* any target can make them, so they yield to samples */
	.kernel_part = JFRPROF_KERNEL_PART_INTERRUPTED,
	.lost = JFRPROF_COUNT_STALLS_LOST,
};

static const struct jfrprof_event_kind short_wait_kind = {
	.type = JFRPROF_RECORD_SHORT_WAIT,
	.size = sizeof(struct jfrprof_stall_record),
	.fill = JFRPROF_FILL_EMITTED,
	.kernel_part = JFRPROF_KERNEL_PART_INTERRUPTED,
	.lost = JFRPROF_COUNT_SHORT_WAITS_LOST,
};

static const struct jfrprof_event_kind *kind_of(const struct jfrprof_stall_record *record)
{
	return record->lane == JFRPROF_LANE_SHORT ? &short_wait_kind : &stall_kind;
}

/* For an absence of any length. Returns false if the thread can have none. */
static bool describe_absence(const struct jfrprof_session *session,
			     const struct jfrprof_absence *absence, const struct task_struct *task,
			     bool asleep, u64 now, struct jfrprof_stall_record *record)
{
	u64 watched =
		max(READ_ONCE(absence->watched_since), READ_ONCE(session->stalls.watched_since));
	u64 left_at = READ_ONCE(absence->left_at), start = max(left_at, watched);
	u64 woken_at = READ_ONCE(absence->woken_at);
	bool seen_leaving = left_at >= watched;

	if (now < start || jfrprof_never_in_user_space(task))
		return false;
	*record = (struct jfrprof_stall_record){
		.start_ns = start,
		.duration_ns = now - start,
		.flags = seen_leaving ? 0 : JFRPROF_STALL_BEGAN_EARLIER,
	};
	if (seen_leaving && absence->leaving != JFRPROF_LEFT_ASLEEP) {
		record->runnable_ns = record->duration_ns;
		if (absence->leaving == JFRPROF_LEFT_THROTTLED)
			record->kind = JFRPROF_WAIT_QUOTA;
	} else if (asleep) {
		record->state = jfrprof_sleep_state(task);
	} else if (woken_at >= watched) {
		record->state = jfrprof_sleep_state_of(task, absence->task_state);
		record->runnable_ns = now - clamp(woken_at, start, now);
		jfrprof_describe_waker(session, absence, task, record);
	} else {
		/* No waking was seen, so the thread was never asleep. */
		record->runnable_ns = record->duration_ns;
	}
	return true;
}

bool jfrprof_stall_describe(const struct jfrprof_session *session,
			    const struct jfrprof_thread *thread, const struct task_struct *task,
			    bool asleep, u64 now, struct jfrprof_stall_record *record)
{
	u64 threshold = jfrprof_stall_threshold(session);

	return threshold &&
	       describe_absence(session, &thread->absence, task, asleep, now, record) &&
	       record->duration_ns >= threshold;
}

static bool choose_short_wait(struct jfrprof_session *session, struct jfrprof_thread *thread,
			      struct jfrprof_stall_record *record, u64 now)
{
	struct jfrprof_wait_lane *lane = &thread->absence.short_lane;

	lane->total += record->duration_ns;
	if (lane->total < lane->due)
		return false;
	jfrprof_weigh_short_wait(session, thread, record, now);
	return jfrprof_session_has(session, JFRPROF_CONFIG_SHORT_WAITS);
}

/* The lock came free between two tries. It is too late for a stack, and nobody woke the thread. */
static bool write_unwoken_wait(const struct jfrprof_session *session,
			       const struct jfrprof_thread *thread, u64 start, u64 length)
{
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	const u32 size = sizeof(struct jfrprof_stall_record) + sizeof(struct jfrprof_stack);
	struct jfrprof_stall_record *record;

	/* The shared ring would take a lock, under the scheduler's. */
	if (length < jfrprof_stall_threshold(session) || !cpu->buffers ||
	    !READ_ONCE(thread->known) || !jfrprof_thread_recorded(thread))
		return false;
	record = jfrprof_ring_reserve(&cpu->buffers->ring, size, stall_kind.fill);
	if (!record)
		return false;
	*record = (struct jfrprof_stall_record){ .thread_id = thread->identity.thread_id,
						 .start_ns = start,
						 .duration_ns = length,
						 .state = JFRPROF_STALL_SLEEPING,
						 .kind = JFRPROF_WAIT_INTERPRETER };
	*(struct jfrprof_stack *)(record + 1) =
		(struct jfrprof_stack){ .end = JFRPROF_STACK_NOT_TAKEN };
	jfrprof_record_commit_to(cpu->session, &cpu->buffers->ring, JFRPROF_RECORD_STALL,
				 sizeof(*record), size);
	return true;
}

bool jfrprof_stall_is_retry(const struct jfrprof_session *session, struct jfrprof_thread *thread,
			    struct task_struct *task, bool runnable, u64 now)
{
	struct jfrprof_absence *absence = &thread->absence;
	const u64 gave_up_at = absence->gave_up_at, start = jfrprof_absence_start(session, absence);

	absence->gave_up_at = 0;
	if (!runnable && now - gave_up_at < JFRPROF_RETRY_NS &&
	    jfrprof_awaits_runtime_lock(session, thread, task))
		return true;
	if (start < gave_up_at && !write_unwoken_wait(session, thread, start, gave_up_at - start))
		absence->short_lane.total += gave_up_at - start;
	return false;
}

/* An interpreter waits for its lock a few milliseconds at a time, and no try would be a stall. */
static bool will_retry(const struct jfrprof_session *session, const struct jfrprof_thread *thread,
		       struct task_struct *task, const struct jfrprof_stall_record *record)
{
	return record->state == JFRPROF_STALL_SLEEPING && !record->flags &&
	       !task_sigpending(task) && jfrprof_awaits_runtime_lock(session, thread, task);
}

/* Defers the record: this runs under the run-queue lock, and before @task is current. */
void jfrprof_stall_queue(struct jfrprof_cpu *cpu, struct jfrprof_thread *thread,
			 struct task_struct *task, u64 now)
{
	struct jfrprof_session *session = cpu->session;
	struct jfrprof_wait_lane *lane = &thread->absence.short_lane;
	const u64 length = now - thread->absence.left_at;
	struct jfrprof_stall_record record;

	if (length < jfrprof_stall_threshold(session) && lane->total + length < lane->due &&
	    (length < JFRPROF_RETRY_NS || !jfrprof_has_runtimes(session))) {
		lane->total += length;
		return;
	}
	if (!describe_absence(session, &thread->absence, task, false, now, &record))
		return;
	if (will_retry(session, thread, task, &record)) {
		thread->absence.gave_up_at = now;
		return;
	}
	if (record.duration_ns >= jfrprof_stall_threshold(session) ?
		    !jfrprof_choose_stall(cpu, thread, &record, now) :
		    !choose_short_wait(session, thread, &record, now))
		return;
	if (cpu->stall.thread)
		cpu->counters[kind_of(&cpu->stall.record)->lost]++;
	cpu->stall.thread = thread;
	cpu->stall.record = record;
	irq_work_queue(&cpu->stall.work);
}

/* A trigger acts on each as it ends. Time-outs can wait: an idle pool has them all the time. */
static bool is_awaited(const struct jfrprof_session *session,
		       const struct jfrprof_stall_record *record)
{
	u64 kept_ns = READ_ONCE(session->config.kept_stall_ns);

	return kept_ns && record->duration_ns >= kept_ns && record->lane == JFRPROF_LANE_OTHER;
}

static void write_stall(struct jfrprof_cpu *cpu)
{
	const struct jfrprof_thread *stalled = cpu->stall.thread;
	struct jfrprof_stall_record *record = &cpu->stall.record;
	const struct jfrprof_stall_waker *waker;
	u64 now;

	cpu->stall.thread = NULL;
	if (!stalled)
		return;
	if (stalled != cpu->running) {
		cpu->counters[kind_of(record)->lost]++;
		return;
	}
	if (!jfrprof_target_still_covers_current(cpu->session))
		return;
	now = ktime_get_ns();
	waker = &stalled->absence.stall_waker;
	jfrprof_classify_ended_wait(cpu->session, record,
				    waker->exits && waker->at == record->start_ns +
									 record->duration_ns -
									 record->runnable_ns);
	jfrprof_classify_runtime_wait(cpu->session, stalled, current, record);
	if (!jfrprof_event_write(cpu, kind_of(record), record, 0, 1, &now))
		return;
	jfrprof_report_current_title(cpu);
	if (is_awaited(cpu->session, record))
		jfrprof_request(cpu->session, JFRPROF_REQUEST_WAKE);
}

/* Context: a hard interrupt, as soon as the waker or the incoming thread enables them. */
static void write_queued(struct irq_work *work)
{
	struct jfrprof_cpu *cpu = container_of(work, struct jfrprof_cpu, stall.work);

	jfrprof_write_wakeup(cpu);
	write_stall(cpu);
}

void jfrprof_stall_init(struct jfrprof_cpu *cpu)
{
	cpu->stall.work = IRQ_WORK_INIT_HARD(write_queued);
}

void jfrprof_stall_sync(struct jfrprof_cpu *cpu)
{
	irq_work_sync(&cpu->stall.work);
}

void jfrprof_stalls_watch_from_now(struct jfrprof_session *session)
{
	WRITE_ONCE(session->stalls.watched_since, ktime_get_ns());
}

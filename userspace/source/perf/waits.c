// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/waits.h"

#include <string.h>

#include "base/clock.h"
#include "source/perf/sleeper.h"

#define LEAST_LOOK_NS NSEC_PER_MSEC
#define MOST_LOOK_NS (250 * NSEC_PER_MSEC)
/* Each takes some tens of microseconds, during which the buffers fill. */
#define MOST_READS_IN_A_LOOK 64
/* As the module does, keep a thread's first stalls, its seldom ones and its unusually long ones. */
#define FIRST_STALLS 2
#define SELDOM_NS (500 * NSEC_PER_MSEC)
#define UNUSUAL_FACTOR 3
#define ROUND_NS (NSEC_PER_SEC / 2)
#define SHORT_WAITS_STEP_NS (250 * NSEC_PER_MSEC)
/* Without wakers, stalls cannot be told apart by what ended them. */
#define SAMPLED JFRPROF_LANE_OTHER

void waits_init(struct waits *waits, struct tasks *tasks, void *event_room, __u64 *counters)
{
	*waits = (struct waits){ .tasks = tasks,
				 .event_room = event_room,
				 .counters = counters,
				 .random = clock_ns(CLOCK_MONOTONIC) };
}

static void mark_read(struct perf_thread *thread)
{
	if (thread->absence.is_unread)
		LIST_REMOVE(thread, absence.unread_link);
	thread->absence.is_unread = false;
}

static void end_absence(struct perf_thread *thread)
{
	mark_read(thread);
	mem_free(MEM_THREADS, thread->absence.sleeper);
	thread->absence.sleeper = NULL;
	thread->absence.left_ns = 0;
}

void waits_free(struct waits *waits)
{
	map_for_each(slot, &waits->tasks->threads) end_absence(slot->pointer);
}

static bool keeps_any_stall(const struct absence *absence, uint64_t start_ns)
{
	return absence->nr_stalls < FIRST_STALLS ||
	       start_ns - absence->last_stall_ended_ns >= SELDOM_NS;
}

/* The length from which a stall that begins now is sure to be kept. */
static uint64_t sure_length(const struct waits *waits, const struct absence *absence,
			    uint64_t now_ns)
{
	if (keeps_any_stall(absence, now_ns))
		return 0;
	return MIN(MIN(waits->period_ns, UNUSUAL_FACTOR * absence->usual_ns),
		   waits->config.kept_stall_ns ?: UINT64_MAX);
}

static void begin_period(struct waits *waits, struct absence *absence)
{
	uint64_t period_ns = MAX(waits->period_ns, waits->config.stall_threshold_ns);

	absence->period_start_ns = MAX(absence->period_end_ns, absence->totals.total_ns[SAMPLED]);
	absence->period_end_ns = absence->period_start_ns + period_ns;
	absence->sample_point_ns =
		absence->period_start_ns + 1 + hash_u64(++waits->random) % period_ns;
}

/* What it takes to be written is known at the start, so no other wait has its stack read. */
static void begin_absence(struct waits *waits, struct perf_thread *thread, uint64_t now_ns)
{
	struct absence *absence = &thread->absence;

	end_absence(thread);
	absence->left_ns = now_ns;
	absence->sure_ns = sure_length(waits, absence, now_ns);
	if (absence->sure_ns && !absence->period_end_ns)
		begin_period(waits, absence);
	absence->due_ns = MAX(
		MIN(absence->sample_point_ns - absence->totals.total_ns[SAMPLED], absence->sure_ns),
		waits->config.stall_threshold_ns);
	absence->is_unread = true;
	LIST_INSERT_HEAD(&waits->unread, thread, absence.unread_link);
}

static void watch_from_now(struct waits *waits, bool all_threads)
{
	map_for_each(slot, &waits->tasks->threads)
	{
		struct perf_thread *thread = slot->pointer;
		struct absence *absence = &thread->absence;

		if (!thread->process->space_id || thread->ended_ns ||
		    (!all_threads && (absence->is_watched || thread->born_ns)))
			continue;
		begin_absence(waits, thread, waits->tasks->output.time_ns);
		absence->is_watched = absence->began_earlier = true;
		absence->was_preempted = absence->has_registers = false;
	}
}

void waits_watch_new_threads(struct waits *waits)
{
	watch_from_now(waits, false);
}

static void name_holder(const struct waits *waits, const struct perf_process *process, pid_t owner,
			struct jfrprof_stall_record *record)
{
	const struct perf_thread *holder = map_get(&waits->tasks->threads, owner);

	/* In a container the mutex has another number for it. */
	if (!holder || holder->process != process ||
	    (pid_t)process->identity.inner_pid != process->pid)
		return;
	record->holder_pid = process->pid;
	record->holder_tid = holder->tid;
	memcpy(record->holder_name, holder->name, sizeof(record->holder_name));
}

static struct sample sample_of(const struct waits *waits, const struct absence *absence,
			       const struct sleeper *sleeper)
{
	struct sample sample = {
		.is_in_kernel = true,
		.has_stack = !(waits->config.stackless_types & 1U << JFRPROF_RECORD_STALL),
		.abi = PERF_SAMPLE_REGS_ABI_64,
		.stack_is_unread = !sleeper || !sleeper->stack_bytes,
	};

	if (sleeper) {
		sample.registers = sleeper->registers;
		sample.stack = sleeper->stack;
		sample.stack_bytes = sleeper->stack_bytes;
		sample.stack_is_capped = sleeper->stack_is_capped;
	} else if (absence->has_registers) {
		sample.registers = absence->registers;
	}
	return sample;
}

static void write_stall(struct waits *waits, struct perf_thread *thread, uint64_t weight_ns,
			uint32_t flags, bool is_sample)
{
	struct jfrprof_stall_record *record = waits->event_room;
	const struct absence *absence = &thread->absence;
	uint64_t now_ns = waits->tasks->output.time_ns;
	/* It may have come back before the reading was over. */
	const struct sleeper *sleeper =
		absence->sleeper && absence->sleeper->read_ns < now_ns ? absence->sleeper : NULL;
	struct sample sample = sample_of(waits, absence, sleeper);

	*record = (struct jfrprof_stall_record){
		.start_ns = absence->left_ns,
		.duration_ns = now_ns - absence->left_ns,
		.state = JFRPROF_STALL_SLEEPING,
		.flags = flags | (absence->began_earlier ? JFRPROF_STALL_BEGAN_EARLIER : 0),
		.weight_ns = weight_ns,
		.lane = SAMPLED,
		.lane_total_ns = is_sample ? absence->totals.total_ns[SAMPLED] : 0,
		.lane_count = is_sample ? absence->totals.count[SAMPLED] : 0,
	};
	if (absence->was_preempted) {
		record->state = JFRPROF_STALL_RUNNABLE;
		record->kind = JFRPROF_WAIT_CPU;
		record->runnable_ns = record->duration_ns;
	} else if (sleeper) {
		record->state = sleeper->state;
		record->kind = sleeper->kind;
		record->lock_address = sleeper->lock_address;
		name_holder(waits, thread->process, sleeper->lock_owner, record);
	}
	sample_write(waits->tasks, thread, &sample, waits->event_room, JFRPROF_RECORD_STALL,
		     sizeof(*record));
}

static void write_totals(struct waits *waits, struct perf_thread *thread)
{
	struct jfrprof_wait_totals_record record = thread->absence.totals;

	if (!thread->absence.unwritten_ns)
		return;
	thread->absence.unwritten_ns = 0;
	record.thread_id = thread->id;
	tasks_announce(waits->tasks, thread);
	output_plain(&waits->tasks->output, WAIT_TOTALS, &record);
}

static void add_to_lane(const struct waits *waits, struct absence *absence,
			enum jfrprof_wait_lane_id lane, uint64_t length_ns)
{
	absence->totals.total_ns[lane] += length_ns;
	absence->totals.ended_ns[lane] = waits->tasks->output.time_ns;
	absence->totals.count[lane]++;
	absence->unwritten_ns += length_ns;
}

/* The stall that covers a random point of a period is written for all of that period. */
static void sample_stall(struct waits *waits, struct perf_thread *thread, uint64_t length_ns)
{
	struct absence *absence = &thread->absence;
	uint64_t start_ns = absence->period_start_ns;

	add_to_lane(waits, absence, SAMPLED, length_ns);
	if (absence->totals.total_ns[SAMPLED] < absence->sample_point_ns)
		return;
	begin_period(waits, absence);
	write_stall(waits, thread, absence->period_start_ns - start_ns, 0, true);
	waits->nr_sampled++;
}

static void take_stall(struct waits *waits, struct perf_thread *thread, uint64_t length_ns)
{
	struct absence *absence = &thread->absence;
	bool is_unusual = absence->nr_stalls && length_ns > UNUSUAL_FACTOR * absence->usual_ns;

	if (length_ns < absence->sure_ns) {
		sample_stall(waits, thread, length_ns);
	} else {
		write_stall(waits, thread, length_ns, is_unusual ? JFRPROF_STALL_UNUSUAL : 0,
			    false);
		waits->nr_sampled += !is_unusual && !keeps_any_stall(absence, absence->left_ns);
	}
	absence->usual_ns =
		absence->nr_stalls ?
			(7 * absence->usual_ns + MIN(length_ns, 2 * absence->usual_ns)) / 8 :
			length_ns;
	absence->nr_stalls += absence->nr_stalls < FIRST_STALLS;
	absence->last_stall_ended_ns = waits->tasks->output.time_ns;
}

static void take_return(struct waits *waits, struct perf_thread *thread, uint64_t now_ns)
{
	struct absence *absence = &thread->absence;
	uint64_t length_ns = now_ns - MIN(absence->left_ns, now_ns);

	if (length_ns < waits->config.stall_threshold_ns) {
		/* Short waits have no stacks here, but their sum completes a thread's wall time. */
		if (!(waits->config.flags & JFRPROF_CONFIG_SHORT_WAITS))
			return;
		add_to_lane(waits, absence, JFRPROF_LANE_SHORT, length_ns);
		if (absence->totals.total_ns[JFRPROF_LANE_SHORT] % SHORT_WAITS_STEP_NS < length_ns)
			write_totals(waits, thread);
	} else if (waits->is_unreliable) {
		waits->counters[JFRPROF_COUNT_STALLS_LOST]++;
	} else {
		take_stall(waits, thread, length_ns);
	}
}

void waits_take_record(struct waits *waits, struct perf_thread *thread,
		       const struct perf_event_header *record)
{
	struct absence *absence = &thread->absence;
	uint64_t now_ns = waits->tasks->output.time_ns;

	if (!thread->process->space_id || thread->ended_ns)
		return;
	absence->is_watched = true;
	if (record->type == PERF_RECORD_SAMPLE) {
		absence->has_registers = sample_parse_registers(record, &absence->registers);
	} else if (record->misc & PERF_RECORD_MISC_SWITCH_OUT) {
		begin_absence(waits, thread, now_ns);
		absence->began_earlier = false;
		absence->was_preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	} else {
		if (absence->left_ns)
			take_return(waits, thread, now_ns);
		end_absence(thread);
		absence->has_registers = false;
	}
}

/* Moves the period towards the one at which the stalls come at the rate that was asked for. */
static void keep_rate(struct waits *waits, uint64_t now_ns)
{
	uint64_t threshold_ns = waits->config.stall_threshold_ns;
	double allowed = (double)waits->config.stalls_per_second *
			 (now_ns - waits->round_began_ns) / NSEC_PER_SEC;

	if (!waits->config.stalls_per_second || now_ns < waits->round_began_ns + ROUND_NS)
		return;
	waits->period_ns =
		MIN(MAX(waits->period_ns, threshold_ns) * MAX(waits->nr_sampled / allowed, 0.5),
		    (double)JFRPROF_MAX_PERIOD_NS);
	if (waits->period_ns <= threshold_ns)
		waits->period_ns = 0;
	waits->nr_sampled = 0;
	waits->round_began_ns = now_ns;
}

static void read_sleeper(struct waits *waits, struct perf_thread *thread)
{
	struct absence *absence = &thread->absence;
	struct tasks *tasks = waits->tasks;

	mark_read(thread);
	absence->sleeper = sleeper_read(&tasks->errands, thread->process->pid, thread->tid,
					absence->has_registers ? &absence->registers : NULL);
	if (absence->sleeper)
		absence->sleeper->read_ns = clock_ns(CLOCK_MONOTONIC) - tasks->namespace_lead_ns;
}

uint64_t waits_look(struct waits *waits, bool at_all_threads)
{
	uint64_t now_ns = waits->tasks->output.time_ns,
		 threshold_ns = waits->config.stall_threshold_ns;
	uint64_t pause_ns = MIN(MAX(threshold_ns / 3, LEAST_LOOK_NS), MOST_LOOK_NS);
	size_t reads_left = at_all_threads ? SIZE_MAX : MOST_READS_IN_A_LOOK;
	struct perf_thread *thread, *next;

	if (waits->is_unreliable)
		watch_from_now(waits, true);
	waits->is_unreliable = false;
	keep_rate(waits, now_ns);
	for (thread = LIST_FIRST(&waits->unread); thread && reads_left; thread = next) {
		const struct absence *absence = &thread->absence;
		uint64_t age_ns = now_ns - MIN(absence->left_ns, now_ns);

		next = LIST_NEXT(thread, absence.unread_link);
		/* Two pauses ahead, since the next look may be late. */
		if (age_ns + 2 * pause_ns < (at_all_threads ? threshold_ns : absence->due_ns))
			continue;
		read_sleeper(waits, thread);
		reads_left--;
	}
	return reads_left ? pause_ns : LEAST_LOOK_NS;
}

void waits_report_ongoing(struct waits *waits)
{
	uint64_t now_ns = waits->tasks->output.time_ns;

	map_for_each(slot, &waits->tasks->threads)
	{
		struct perf_thread *thread = slot->pointer;
		const struct absence *absence = &thread->absence;

		write_totals(waits, thread);
		if (!absence->left_ns || thread->ended_ns ||
		    now_ns < absence->left_ns + waits->config.stall_threshold_ns)
			continue;
		/* One that has never been seen to switch may simply have a CPU to itself. */
		if (!absence->began_earlier || (absence->sleeper && absence->sleeper->is_asleep))
			write_stall(waits, thread, 0, JFRPROF_STALL_ONGOING, false);
	}
}

void waits_end_thread(struct waits *waits, struct perf_thread *thread)
{
	write_totals(waits, thread);
	end_absence(thread);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/cpu_time.h"

#include "base/macros.h"

#define FINE_PERIOD_NS NSEC_PER_MSEC
/* The fine clock's period is longer where a buffer would not hold this much of it. */
#define BUFFERED_NS (64 * NSEC_PER_MSEC)
/* The fine clock runs while the coarse one would miss more than a part in this many. */
#define TOLERATED_MISS 100
#define FINE_AT_START_NS NSEC_PER_SEC
#define FINE_LINGER_NS (5 * NSEC_PER_SEC)
#define ROUND_NS NSEC_PER_SEC
/* Each live thread is somewhere within a period, which is not worth a word. */
#define LEAST_UNSAMPLED_PERIODS 3

/* A clock that is a little fast does not fall into step with work that has a round period. */
static uint64_t out_of_step(uint64_t period_ns)
{
	return period_ns - period_ns / 61;
}

void cpu_time_prepare(struct cpu_time *cpu, bool of_tasks)
{
	struct perf_events *events = cpu->events;
	size_t capacity = events->buffers->sample_bytes / perf_events_copy_bytes(events);
	uint64_t fine_ns = MAX(FINE_PERIOD_NS, BUFFERED_NS / capacity);

	events->period_ns[ROLE_CLOCK] = out_of_step(cpu->period_ns);
	/* A CPU's clock runs on from one task to the next, and so misses none. */
	if (!of_tasks || cpu->period_ns < 2 * fine_ns)
		return;
	events->period_ns[ROLE_FINE_CLOCK] = out_of_step(fine_ns);
	events->is_fine = true;
	cpu->fine_until_ns = cpu->source->status.out_now_ns + FINE_AT_START_NS;
}

/* Each period of a thread's time has one sample, at a random point, so a short life is fair too. */
static uint32_t count_periods(struct cpu_time *cpu, struct perf_thread *thread, uint64_t run_ns)
{
	uint32_t periods = 0;

	while (run_ns >= thread->until_sample_ns) {
		uint64_t point_ns = 1 + hash_u64(++cpu->random) % cpu->period_ns;

		periods += !!thread->until_sample_ns;
		run_ns -= thread->until_sample_ns;
		thread->until_sample_ns = thread->after_sample_ns + point_ns;
		thread->after_sample_ns = cpu->period_ns - point_ns;
	}
	thread->until_sample_ns -= run_ns;
	return periods;
}

static void write_sample(struct cpu_time *cpu, struct perf_thread *thread, uint32_t periods,
			 const struct perf_event_header *record)
{
	struct jfrprof_cpu_sample_record *written = cpu->event_room;
	struct sample sample;

	if (!sample_parse(record, cpu->events->takes_stacks ? SAMPLE_STACK : 0, &sample)) {
		cpu->source->nr_unreadable++;
		return;
	}
	*written = (struct jfrprof_cpu_sample_record){ .period_ns = cpu->period_ns,
						       .periods = periods };
	sample_write(cpu->tasks, thread, &sample, cpu->event_room, JFRPROF_RECORD_CPU_SAMPLE,
		     sizeof(*written));
	cpu->source->status.out_counters[JFRPROF_COUNT_PERIODS] += periods;
	cpu->source->status.out_counters[JFRPROF_COUNT_SAMPLES]++;
}

void cpu_time_take_sample(struct cpu_time *cpu, const struct perf_event *event,
			  struct perf_thread *thread, const struct perf_origin *origin,
			  const struct perf_event_header *record)
{
	uint64_t run_ns = cpu->events->period_ns[event->role];
	uint32_t periods;

	cpu->accounted_ns += run_ns;
	if (!thread && origin->pid && cpu->tasks->follows_children)
		cpu->lost_ns += run_ns;
	if (!thread || !tasks_accept_family(thread, event->family))
		return;
	thread->has_run = true;
	periods = count_periods(cpu, thread, run_ns);
	if (periods)
		write_sample(cpu, thread, periods, record);
}

void cpu_time_take_loss(struct cpu_time *cpu, uint64_t nr_samples)
{
	uint64_t lost_ns =
		nr_samples *
		cpu->events->period_ns[cpu->events->is_fine ? ROLE_FINE_CLOCK : ROLE_CLOCK];

	cpu->lost_ns += lost_ns;
	cpu->accounted_ns += lost_ns;
}

void cpu_time_write_losses(struct cpu_time *cpu)
{
	struct jfrprof_cpu_lost_record record = { 0 };

	if (!cpu->period_ns || cpu->lost_ns < cpu->period_ns)
		return;
	record.periods = cpu->lost_ns / cpu->period_ns;
	cpu->lost_ns %= cpu->period_ns;
	cpu->source->status.out_counters[JFRPROF_COUNT_PERIODS] += record.periods;
	cpu->source->status.out_counters[JFRPROF_COUNT_PERIODS_LOST] += record.periods;
	output_plain(&cpu->tasks->output, CPU_LOST, &record);
}

/* A thread that ends leaves half a period unsampled, on average. */
void cpu_time_choose_clock(struct cpu_time *cpu)
{
	uint64_t now_ns = cpu->tasks->output.time_ns,
		 period_ns = cpu->events->period_ns[ROLE_CLOCK];
	uint64_t missed_ns = (cpu->tasks->nr_ended_threads - cpu->nr_ended_before) * period_ns / 2;

	if (missed_ns > period_ns &&
	    missed_ns * TOLERATED_MISS > cpu->accounted_ns - cpu->accounted_before_ns)
		cpu->fine_until_ns = now_ns + FINE_LINGER_NS;
	/* When the overhead budget has stretched the period, cost matters more. */
	perf_events_set_fine(cpu->events,
			     now_ns < cpu->fine_until_ns && cpu->period_ns < 2 * period_ns);
	if (now_ns < cpu->round_began_ns + ROUND_NS)
		return;
	cpu->round_began_ns = now_ns;
	cpu->accounted_before_ns = cpu->accounted_ns;
	cpu->nr_ended_before = cpu->tasks->nr_ended_threads;
}

void cpu_time_count_unsampled(struct cpu_time *cpu)
{
	uint64_t total_ns = perf_events_clock_ns(cpu->events);
	uint64_t missing_ns = total_ns - MIN(total_ns, cpu->accounted_ns);

	if (missing_ns < LEAST_UNSAMPLED_PERIODS * cpu->period_ns)
		return;
	cpu->accounted_ns += missing_ns;
	cpu->accounted_before_ns += missing_ns;
	cpu->source->unsampled_ns += missing_ns;
}

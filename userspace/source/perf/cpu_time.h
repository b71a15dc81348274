/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CPU samples from the clocks' ticks, and an account of the time that has none. */
#ifndef JFRPROF_SOURCE_PERF_CPU_TIME_H
#define JFRPROF_SOURCE_PERF_CPU_TIME_H

#include "source/perf/events.h"
#include "source/perf/samples.h"

struct cpu_time {
	struct source *source;
	struct perf_events *events;
	struct tasks *tasks;
	void *event_room;
	uint64_t period_ns; /* of the records; the clocks run faster */
	uint64_t random;

	uint64_t accounted_ns; /* sampled, lost, or already stated as unsampled */
	uint64_t lost_ns;      /* not yet in a CPU_LOST record */
	uint64_t fine_until_ns;
	/* At the start of the round by which the clock is chosen. */
	uint64_t round_began_ns, accounted_before_ns, nr_ended_before;
};

/* Sets the clocks' periods, before any event is opened. */
void cpu_time_prepare(struct cpu_time *cpu, bool of_tasks);

/* The rest are for use during a drain. @thread is NULL if it is not recorded or is gone. */
void cpu_time_take_sample(struct cpu_time *cpu, const struct perf_event *event,
			  struct perf_thread *thread, const struct perf_origin *origin,
			  const struct perf_event_header *record);
void cpu_time_take_loss(struct cpu_time *cpu, uint64_t nr_samples);

/* With the buffers drained. */
void cpu_time_write_losses(struct cpu_time *cpu);
void cpu_time_choose_clock(struct cpu_time *cpu);
/* Only for the clocks of tasks: that of a CPU also runs while it is idle. */
void cpu_time_count_unsampled(struct cpu_time *cpu);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When to report what is live between dumps, so that a recorder that is killed leaves a recent
 * report. Features that each keep a schedule report at the same moments, and so in one report.
 */
#ifndef JFRPROF_FEATURES_REPORT_SCHEDULE_H
#define JFRPROF_FEATURES_REPORT_SCHEDULE_H

#include "recorder/feature.h"

#define FIRST_REPORT_NS (10 * NSEC_PER_SEC)
#define REPORT_PERIOD_NS (30 * NSEC_PER_SEC)
/* A report sums a stack's samples within each of so many parts of the run, so that growth shows. */
#define DUMP_TIME_SLICES 32
#define PERIODIC_TIME_SLICES 8

/* Zeroed, it starts when it is first asked. */
struct report_schedule {
	uint64_t due_ns;
};

static inline void report_schedule_after(struct report_schedule *schedule,
					 const struct recorder *recorder, uint64_t wait_ns)
{
	uint64_t max_age_ns = recorder_output(recorder)->max_age_ns;

	/* A short history must hold a report too. */
	if (max_age_ns)
		wait_ns = MIN(wait_ns, MAX(max_age_ns / 2, TICK_NS));
	schedule->due_ns = recorder_now(recorder) + wait_ns;
}

/* Call it with every report, of any kind. */
static inline void report_schedule_restart(struct report_schedule *schedule,
					   const struct recorder *recorder)
{
	report_schedule_after(schedule, recorder, REPORT_PERIOD_NS);
}

/* For tick(), when late frees have just been collected. The last shares its time with a dump. */
static inline bool report_schedule_is_due(struct report_schedule *schedule,
					  const struct recorder *recorder)
{
	if (!schedule->due_ns)
		report_schedule_after(schedule, recorder, FIRST_REPORT_NS);
	return recorder_now(recorder) >= schedule->due_ns && !recorder_is_ending(recorder);
}

#endif

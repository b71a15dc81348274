/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns readings of threads' or processes' CPU time into loads, one round of readings at a time. */
#ifndef JFRPROF_FEATURES_CONTEXT_TASK_METER_H
#define JFRPROF_FEATURES_CONTEXT_TASK_METER_H

#include "base/map.h"
#include "features/context/proc_stat.h"

/* Shares of all CPUs. */
struct cpu_load {
	double user;
	double system;
};

struct metered_task {
	struct cpu_time time;
	uint64_t start_ns; /* tells a task from a later one with its id */
	uint64_t resident_bytes;
	uint32_t seen_round;
	uint32_t read_round; /* 0 until it has been read */
};

struct task_meter {
	struct map tasks; /* id -> struct metered_task */
	uint32_t round;
	uint64_t boot_ns, previous_boot_ns; /* of this round and of the one before */
	double capacity_ns; /* all CPUs' time between the two; 0 if too short to measure */
};

void task_meter_init(struct task_meter *meter);
void task_meter_free(struct task_meter *meter);
void task_meter_begin_round(struct task_meter *meter);

/* The task's entry, now marked as seen in this round; NULL when out of memory. */
struct metered_task *task_meter_see(struct task_meter *meter, uint32_t id);

/*
 * Stores a reading, and returns the load since the round before. A task that was not read then
 * must have been idle. One that is older and was never read has no load yet.
 */
struct cpu_load task_meter_take(struct task_meter *meter, struct metered_task *task,
				const struct task_stat *stat);

struct cpu_load task_meter_load(const struct task_meter *meter, struct cpu_time before,
				struct cpu_time after);

/* Forgets the tasks that were not seen in this round. */
void task_meter_end_round(struct task_meter *meter);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's accounting, from /proc and a cgroup's files. Each call fails if the file is gone. */
#ifndef JFRPROF_FEATURES_CONTEXT_PROC_STAT_H
#define JFRPROF_FEATURES_CONTEXT_PROC_STAT_H

#include <stdbool.h>
#include <stdint.h>

struct cpu_time {
	uint64_t user_ns;
	uint64_t system_ns;
};

struct task_stat {
	char name[64];
	struct cpu_time time;
	uint64_t start_ns; /* CLOCK_BOOTTIME, rounded down to the kernel's clock tick */
	uint64_t resident_bytes;
};

bool proc_read_process(uint32_t pid, struct task_stat *stat);
bool proc_read_thread(uint32_t pid, uint32_t tid, struct task_stat *stat);
bool proc_read_machine(struct cpu_time *time);
bool proc_read_cgroup(int cgroup, struct cpu_time *time);
/* MemTotal and MemAvailable. */
bool proc_read_memory(uint64_t *total_bytes, uint64_t *available_bytes);

/* Whether the task began after @boot_ns, as far as its rounded start can tell. */
bool task_began_after(const struct task_stat *stat, uint64_t boot_ns);

/* Visits the processes in a cgroup and those below it, or all if @cgroup is negative. */
void proc_for_each_process(int cgroup, void (*visit)(void *context, uint32_t pid), void *context);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel's totals, from /proc and a cgroup's files. Each call fails if the file is gone.
 * A target can make a read under /proc/PID wait for ever: use recorder_measure() for those.
 */
#ifndef JFRPROF_FEATURES_CONTEXT_PROC_STAT_H
#define JFRPROF_FEATURES_CONTEXT_PROC_STAT_H

#include <stdbool.h>
#include <stdint.h>

struct cpu_time {
	uint64_t user_ns;
	uint64_t system_ns;
};

bool proc_read_machine(struct cpu_time *time);
bool proc_read_cgroup(int cgroup, struct cpu_time *time);
/* MemTotal and MemAvailable. */
bool proc_read_memory(uint64_t *total_bytes, uint64_t *available_bytes);

/* Of a process that is trusted, in bytes; 0 if it is gone. */
uint64_t proc_read_resident(uint32_t pid);

#endif

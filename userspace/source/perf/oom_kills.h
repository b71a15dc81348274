/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which processes the OOM killer has ended. Only the kernel's log names them. */
#ifndef JFRPROF_SOURCE_PERF_OOM_KILLS_H
#define JFRPROF_SOURCE_PERF_OOM_KILLS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct oom_kills {
	int fd;		   /* or -1 */
	pid_t latest[256]; /* a cgroup can be killed as a whole */
	size_t count;
};

/* Returns false if this user may not read the log, or would not know its pids. */
bool oom_kills_open(struct oom_kills *kills);
void oom_kills_close(struct oom_kills *kills);

/* For a process that has just ended. */
bool oom_kills_include(struct oom_kills *kills, pid_t pid);

#endif

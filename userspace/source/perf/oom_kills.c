// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/oom_kills.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "source/perf/proc.h"

/* The kernel's facility at level KERN_ERR, which no program can write. */
#define KERNEL_ERROR "3,"
#define LONGEST_LINE 8192

bool oom_kills_open(struct oom_kills *kills)
{
	if (proc_has_initial_pids())
		kills->fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return kills->fd >= 0 && lseek(kills->fd, 0, SEEK_END) >= 0;
}

void oom_kills_close(struct oom_kills *kills)
{
	if (kills->fd >= 0)
		close(kills->fd);
}

/* "3,SEQUENCE,TIME,-;Memory cgroup out of memory: Killed process PID (NAME) ..." */
static void read_new_lines(struct oom_kills *kills)
{
	char line[LONGEST_LINE];
	ssize_t size;
	pid_t pid;

	while ((size = read(kills->fd, line, sizeof(line) - 1)) > 0 ||
	       (size < 0 && errno == EPIPE)) {
		line[MAX(size, 0)] = '\0';
		if (sscanf(line, KERNEL_ERROR "%*[^;];%*[^:]: Killed process %d", &pid) == 1)
			kills->latest[kills->count++ % ARRAY_SIZE(kills->latest)] = pid;
	}
}

bool oom_kills_include(struct oom_kills *kills, pid_t pid)
{
	if (kills->fd >= 0)
		read_new_lines(kills);
	for (size_t i = 0; i < MIN(kills->count, ARRAY_SIZE(kills->latest)); i++) {
		if (kills->latest[i] == pid) {
			kills->latest[i] = 0;
			return true;
		}
	}
	return false;
}

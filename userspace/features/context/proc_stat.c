// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/context/proc_stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

/* Columns of the first line of /proc/stat. */
enum {
	CPU_USER,
	CPU_NICE,
	CPU_SYSTEM,
	CPU_IDLE,
	CPU_IOWAIT,
	CPU_IRQ,
	CPU_SOFTIRQ,
	CPU_COLUMNS
};

/* All that is wanted is near the start of each file. */
static bool read_start(int directory, const char *path, char *text, size_t size)
{
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t length;

	if (fd < 0)
		return false;
	length = read(fd, text, size - 1);
	close(fd);
	text[MAX(length, 0)] = '\0';
	return length > 0;
}

static uint64_t tick_ns(void)
{
	return NSEC_PER_SEC / sysconf(_SC_CLK_TCK);
}

bool proc_read_machine(struct cpu_time *time)
{
	char text[256], *rest = text + strlen("cpu");
	uint64_t ns[CPU_COLUMNS];

	if (!read_start(AT_FDCWD, "/proc/stat", text, sizeof(text)) ||
	    strncmp(text, "cpu ", 4) != 0)
		return false;
	for (int column = 0; column < CPU_COLUMNS; column++)
		ns[column] = strtoull(rest, &rest, 10) * tick_ns();
	time->user_ns = ns[CPU_USER] + ns[CPU_NICE];
	time->system_ns = ns[CPU_SYSTEM] + ns[CPU_IRQ] + ns[CPU_SOFTIRQ];
	return true;
}

static bool read_after(const char *text, const char *key, uint64_t scale, uint64_t *value)
{
	const char *found = strstr(text, key);

	if (found)
		*value = strtoull(found + strlen(key), NULL, 10) * scale;
	return found;
}

bool proc_read_cgroup(int cgroup, struct cpu_time *time)
{
	char text[256];

	return read_start(cgroup, "cpu.stat", text, sizeof(text)) &&
	       read_after(text, "user_usec", NSEC_PER_USEC, &time->user_ns) &&
	       read_after(text, "system_usec", NSEC_PER_USEC, &time->system_ns);
}

bool proc_read_memory(uint64_t *total_bytes, uint64_t *available_bytes)
{
	char text[256];

	return read_start(AT_FDCWD, "/proc/meminfo", text, sizeof(text)) &&
	       read_after(text, "MemTotal:", 1024, total_bytes) &&
	       read_after(text, "MemAvailable:", 1024, available_bytes);
}

uint64_t proc_read_resident(uint32_t pid)
{
	char path[32], text[256];
	uint64_t bytes = 0;

	snprintf(path, sizeof(path), "/proc/%u/statm", pid);
	/* The second number, in pages. */
	if (read_start(AT_FDCWD, path, text, sizeof(text)))
		read_after(text, " ", sysconf(_SC_PAGESIZE), &bytes);
	return bytes;
}

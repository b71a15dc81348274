// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/context/proc_stat.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"

#define MAX_CGROUP_DEPTH 32

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_UTIME = 14,
	FIELD_STIME = 15,
	FIELD_START = 22,
	FIELD_RSS = 24
};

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

static bool read_task(const char *path, struct task_stat *stat)
{
	char text[1024], *name, *rest;
	const char *fields[FIELD_RSS + 1];

	if (!read_start(AT_FDCWD, path, text, sizeof(text)))
		return false;
	/* The name may itself hold brackets and spaces. */
	name = strchr(text, '(');
	rest = strrchr(text, ')');
	if (!name || rest < name || !rest[1])
		return false;
	snprintf(stat->name, sizeof(stat->name), "%.*s", (int)(rest - name - 1), name + 1);
	rest += 2;
	for (int field = FIELD_STATE; field <= FIELD_RSS; field++)
		fields[field] = strsep(&rest, " ");
	if (!rest)
		return false;
	stat->time.user_ns = strtoull(fields[FIELD_UTIME], NULL, 10) * tick_ns();
	stat->time.system_ns = strtoull(fields[FIELD_STIME], NULL, 10) * tick_ns();
	stat->start_ns = strtoull(fields[FIELD_START], NULL, 10) * tick_ns();
	stat->resident_bytes = strtoull(fields[FIELD_RSS], NULL, 10) * sysconf(_SC_PAGESIZE);
	return true;
}

bool proc_read_process(uint32_t pid, struct task_stat *stat)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/stat", pid);
	return read_task(path, stat);
}

bool proc_read_thread(uint32_t pid, uint32_t tid, struct task_stat *stat)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/stat", pid, tid);
	return read_task(path, stat);
}

bool task_began_after(const struct task_stat *stat, uint64_t boot_ns)
{
	return stat->start_ns + tick_ns() > boot_ns;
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

struct visitor {
	void (*visit)(void *context, uint32_t pid);
	void *context;
};

static void visit_number(const struct visitor *visitor, const char *text)
{
	uint32_t pid = strtoul(text, NULL, 10);

	if (pid)
		visitor->visit(visitor->context, pid);
}

static void visit_members(int cgroup, const struct visitor *visitor)
{
	int fd = openat(cgroup, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	FILE *members = fd < 0 ? NULL : fdopen(fd, "r");
	char line[32];

	if (!members) {
		if (fd >= 0)
			close(fd);
		return;
	}
	while (fgets(line, sizeof(line), members))
		visit_number(visitor, line);
	fclose(members);
}

static int is_subdirectory(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

static void visit_cgroup(int parent, const char *name, int depth, const struct visitor *visitor)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), count;
	struct dirent **entries = NULL;

	if (fd < 0)
		return;
	visit_members(fd, visitor);
	count = depth < MAX_CGROUP_DEPTH ? scandirat(fd, ".", &entries, is_subdirectory, NULL) : 0;
	for (int i = 0; i < count; i++) {
		visit_cgroup(fd, entries[i]->d_name, depth + 1, visitor);
		free(entries[i]);
	}
	free(entries);
	close(fd);
}

void proc_for_each_process(int cgroup, void (*visit)(void *context, uint32_t pid), void *context)
{
	const struct visitor visitor = { visit, context };
	struct dirent **entries = NULL;
	int count;

	if (cgroup >= 0) {
		visit_cgroup(cgroup, ".", 0, &visitor);
		return;
	}
	count = scandirat(AT_FDCWD, "/proc", &entries, is_subdirectory, NULL);
	for (int i = 0; i < count; i++) {
		visit_number(&visitor, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

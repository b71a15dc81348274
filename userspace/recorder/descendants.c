// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/descendants.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/map.h"

/* From "status": a read of "stat" waits for a process that is stuck in exec. */
static bool read_process(pid_t pid, struct descendant *process)
{
	bool is_live = true, has_parent = false;
	char path[32], line[256];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	file = fopen(path, "re");
	if (!file)
		return false;
	*process = (struct descendant){ .pid = pid };
	while (fgets(line, sizeof(line), file)) {
		sscanf(line, "Name:\t%63[^\n]", process->name);
		has_parent |= sscanf(line, "PPid: %d", &process->parent) == 1;
		/* A process lives on after its first thread has become a zombie. */
		if (!strncmp(line, "State:\tZ", 8))
			is_live = false;
		if (!strncmp(line, "Threads:", 8)) {
			is_live |= atoi(line + 8) > 1;
			break;
		}
	}
	fclose(file);
	return is_live && has_parent;
}

static int list_processes(struct descendants *all)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	int err = 0;

	if (!proc)
		return -errno;
	/* cppcheck-suppress readdirCalled */
	while (!err && (entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name);

		err = array_reserve(&all->found, all->found.count + 1, MEM_RECORDER);
		if (!err && pid > 0 && pid != getpid())
			all->found.count += read_process(pid, &all->found.items[all->found.count]);
	}
	closedir(proc);
	return err;
}

/* Moves the children of @family to the front, behind the first @nr_taken, and adds them to it. */
static ssize_t take_children(struct descendants *all, size_t nr_taken, struct map *family)
{
	for (size_t i = nr_taken; i < all->found.count; i++) {
		struct descendant process = all->found.items[i];

		if (!map_find(family, process.parent) || map_find(family, process.pid))
			continue;
		if (!map_insert(family, process.pid))
			return -ENOMEM;
		all->found.items[i] = all->found.items[nr_taken];
		all->found.items[nr_taken++] = process;
	}
	return nr_taken;
}

int descendants_find(struct descendants *descendants, const pid_t *roots, size_t nr_roots)
{
	struct map family = MAP_INIT(MEM_RECORDER);
	ssize_t nr_taken, before = -1; /* @nr_taken is -errno after a failure */

	descendants->found.count = 0;
	nr_taken = list_processes(descendants);
	for (size_t i = 0; i < nr_roots; i++)
		if (!map_insert(&family, roots[i]))
			nr_taken = -ENOMEM;
	while (nr_taken > before) {
		before = nr_taken;
		nr_taken = take_children(descendants, nr_taken, &family);
	}
	map_free(&family);
	descendants->found.count = nr_taken < 0 ? 0 : nr_taken;
	return nr_taken < 0 ? nr_taken : 0;
}

void descendants_free(struct descendants *descendants)
{
	array_free(&descendants->found, MEM_RECORDER);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/attach.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"

/* Each pass finds the threads that were started by one which had no events yet. */
#define MAX_THREAD_PASSES 3

/* A thread takes a descriptor for each CPU and role. A command has been forked by now. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int attach_process(struct perf_events *events, struct tasks *tasks,
			  const struct jfrprof_attach *target)
{
	struct event_scope scope = { .at_exec = target->flags & JFRPROF_ATTACH_AT_EXEC };
	struct map attached = MAP_INIT(MEM_RECORDER);
	pid_t pid = proc_process_of(&tasks->errands, target->id);
	pid_list threads = { 0 };
	struct perf_thread *thread;
	size_t before = 1;
	int err = 0;

	tasks->follows_children = target->flags & JFRPROF_ATTACH_CHILDREN;
	for (int pass = 0; !err && pass < MAX_THREAD_PASSES && attached.count != before; pass++) {
		before = attached.count;
		err = proc_list(pid, &threads);
		for (size_t i = 0; !err && i < threads.count; i++) {
			scope.id = threads.items[i];
			if (map_find(&attached, scope.id))
				continue;
			/* Events first, so that no change falls between them and /proc. */
			err = perf_events_open(events, scope);
			thread = err ? NULL : tasks_adopt(tasks, pid, scope.id);
			if (thread) {
				/* What it does before its exec is ours, and no wait of the command's. */
				thread->absence.is_watched |= scope.at_exec;
				err = map_put(&attached, scope.id, NULL);
			}
			if (err == -ESRCH)
				err = 0;
		}
	}
	if (!err || err == -ESRCH)
		err = attached.count ? 0 : -ESRCH;
	array_free(&threads, MEM_RECORDER);
	map_free(&attached);
	return err;
}

static void adopt_threads(struct tasks *tasks, pid_t pid)
{
	pid_list threads = { 0 };

	proc_list(pid, &threads);
	for (size_t i = 0; i < threads.count; i++)
		tasks_adopt(tasks, pid, threads.items[i]);
	array_free(&threads, MEM_RECORDER);
}

static int attach_machine(struct perf_events *events, struct tasks *tasks)
{
	pid_list processes = { 0 };
	int err = perf_events_open(events, (struct event_scope){ .id = -1 }) ?:
			  proc_list(0, &processes);

	for (size_t i = 0; !err && i < processes.count; i++)
		adopt_threads(tasks, processes.items[i]);
	array_free(&processes, MEM_RECORDER);
	return err;
}

static FILE *open_in(int directory, const char *name)
{
	int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file && fd >= 0)
		close(fd);
	return file;
}

static void adopt_members(struct tasks *tasks, int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), pid;
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	FILE *members;

	if (!directory)
		return;
	members = open_in(fd, "cgroup.procs");
	while (members && fscanf(members, "%d", &pid) == 1)
		if (pid > 0)
			adopt_threads(tasks, pid);
	if (members)
		fclose(members);
	/* cppcheck-suppress readdirCalled ; the stream is our own */
	while ((entry = readdir(directory)))
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") &&
		    strcmp(entry->d_name, ".."))
			adopt_members(tasks, fd, entry->d_name);
	closedir(directory);
}

/* The root has no such file, and is never empty. */
static bool is_populated(int cgroup_fd)
{
	FILE *file = open_in(cgroup_fd, "cgroup.events");
	int populated = 1;

	if (file && fscanf(file, "populated %d", &populated) != 1)
		populated = 0;
	if (file)
		fclose(file);
	return populated;
}

int attachment_check_cgroup(struct attachment *attachment, struct perf_events *events,
			    struct tasks *tasks)
{
	int *fd = &attachment->cgroup_fd, err = 0;

	if (*fd >= 0 && faccessat(*fd, "cgroup.procs", F_OK, 0)) {
		perf_events_close(events);
		close(*fd);
		*fd = -1;
	}
	if (*fd < 0) {
		*fd = openat(attachment->top_fd, attachment->path_below,
			     O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (*fd >= 0)
			err = perf_events_open(
				events, (struct event_scope){ .id = *fd, .is_cgroup = true });
		if (*fd >= 0 && !err)
			adopt_members(tasks, *fd, ".");
	}
	attachment->is_populated = *fd >= 0 && is_populated(*fd);
	if (err != -ENOENT)
		return err;
	/* It has been removed again, or else perf events do not know it. */
	return faccessat(*fd, "cgroup.procs", F_OK, 0) ? 0 : -EMEDIUMTYPE;
}

void attachment_list_members(const struct attachment *attachment, struct tasks *tasks)
{
	if (attachment->cgroup_fd < 0)
		return;
	adopt_members(tasks, attachment->cgroup_fd, ".");
	tasks_end_unlisted(tasks);
}

int attachment_add(struct attachment *attachment, struct perf_events *events, struct tasks *tasks,
		   const struct jfrprof_attach *target)
{
	allow_many_descriptors();
	attachment->kind = target->kind;
	if (target->kind == JFRPROF_TARGET_PROCESS)
		return attach_process(events, tasks, target);
	tasks->follows_children = true;
	if (target->kind == JFRPROF_TARGET_ALL)
		return attach_machine(events, tasks);
	tasks->is_cgroup = true;
	attachment->top_fd = fcntl(target->id, F_DUPFD_CLOEXEC, 0);
	if (attachment->top_fd < 0)
		return -errno;
	snprintf(attachment->path_below, sizeof(attachment->path_below), "%s",
		 target->path_below ? (const char *)(uintptr_t)target->path_below : ".");
	return attachment_check_cgroup(attachment, events, tasks);
}

void attachment_free(struct attachment *attachment)
{
	if (attachment->top_fd >= 0)
		close(attachment->top_fd);
	if (attachment->cgroup_fd >= 0)
		close(attachment->cgroup_fd);
}

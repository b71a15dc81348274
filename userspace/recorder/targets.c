// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/macros.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* Long enough for a service to be restarted in it. */
#define EMPTY_CGROUP_PATIENCE_NS (3 * NSEC_PER_SEC)
#define MAX_CPUS 8192

/* Returns a descriptor, -EBADF for another kind of directory, or -errno. */
static int open_cgroup_directory(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs file_system;

	if (fd < 0)
		return -errno;
	if (!fstatfs(fd, &file_system) && file_system.f_type == CGROUP2_SUPER_MAGIC)
		return fd;
	close(fd);
	return -EBADF;
}

/* Takes a directory, or a path inside the hierarchy as /proc/PID/cgroup shows it. */
static int open_cgroup(struct targets *targets, const char *path, struct error *error)
{
	int as_given = open_cgroup_directory(path);
	char under_root[PATH_MAX];

	targets->cgroup_fd = as_given;
	if (as_given < 0 && *path &&
	    snprintf(under_root, sizeof(under_root), CGROUP_ROOT "/%s", path) < PATH_MAX)
		targets->cgroup_fd = open_cgroup_directory(under_root);
	if (targets->cgroup_fd >= 0)
		return 0;
	return refuse(error,
		      "cannot record cgroup '%s': %s; name a directory under " CGROUP_ROOT
		      ", or a path from /proc/PID/cgroup",
		      path, as_given == -EBADF ? "it is not a cgroup v2" : strerror(-as_given));
}

static int refuse_missing(pid_t pid, struct error *error)
{
	return refuse(error, "cannot record pid %d: no such process; 'ps -e' lists them", pid);
}

int targets_init(struct targets *targets, const struct target_options *options, struct error *error)
{
	*targets = (struct targets){ .options = options, .cgroup_fd = -1 };
	for (size_t i = 0; i < options->nr_pids; i++)
		if (getsid(options->pids[i]) < 0 && errno == ESRCH)
			return refuse_missing(options->pids[i], error);
	return options->kind == TARGET_CGROUP ? open_cgroup(targets, options->cgroup, error) : 0;
}

void targets_free(struct targets *targets)
{
	if (targets->cgroup_fd >= 0)
		close(targets->cgroup_fd);
	targets->cgroup_fd = -1;
}

static int attach(struct source *source, enum jfrprof_target_kind kind, int id, __u32 flags,
		  struct error *error)
{
	int err = source_call(source, attach, kind, id, flags);

	if (err == -ESRCH)
		return refuse_missing(id, error);
	return err ? refuse(error, "cannot attach to the target: %s", strerror(-err)) : 0;
}

static bool is_populated(struct source *source)
{
	struct pollfd session = { .fd = source->fd, .events = POLLRDHUP };

	return poll(&session, 1, 0) == 0;
}

int targets_attach(struct targets *targets, struct source *source, pid_t command_pid,
		   struct error *error)
{
	const struct target_options *options = targets->options;
	__u32 flags = options->no_children ? 0 : JFRPROF_ATTACH_CHILDREN;
	int err = 0;

	switch (options->kind) {
	case TARGET_COMMAND:
		return attach(source, JFRPROF_TARGET_PROCESS, command_pid,
			      flags | JFRPROF_ATTACH_AT_EXEC, error);
	case TARGET_PROCESSES:
		for (size_t i = 0; !err && i < options->nr_pids; i++)
			err = attach(source, JFRPROF_TARGET_PROCESS, options->pids[i], flags,
				     error);
		return err;
	case TARGET_CGROUP:
		err = attach(source, JFRPROF_TARGET_CGROUP, targets->cgroup_fd, 0, error);
		targets->cgroup_was_populated = !err && is_populated(source);
		return err;
	default:
		return attach(source, JFRPROF_TARGET_ALL, 0, 0, error);
	}
}

const char *targets_check_cgroup(struct targets *targets, struct source *source, uint64_t now_ns,
				 bool any_thread_seen)
{
	bool populated;

	if (targets->cgroup_fd < 0)
		return NULL;
	if (faccessat(targets->cgroup_fd, "cgroup.procs", F_OK, 0) && errno == ENOENT)
		return "The cgroup was removed";
	if (targets->options->outlive_empty_cgroup)
		return NULL;
	populated = is_populated(source);
	targets->cgroup_was_populated |= populated || any_thread_seen;
	if (!targets->cgroup_was_populated)
		return NULL;
	if (populated || !targets->cgroup_populated_at_ns)
		targets->cgroup_populated_at_ns = now_ns;
	if (now_ns - targets->cgroup_populated_at_ns < EMPTY_CGROUP_PATIENCE_NS)
		return NULL;
	return "The cgroup is empty";
}

/* The CPUs that any of @pids may use; 0 if they are all gone. */
static unsigned int count_affinity(const pid_t *pids, size_t nr_pids)
{
	cpu_set_t all[MAX_CPUS / CPU_SETSIZE] = { 0 }, one[MAX_CPUS / CPU_SETSIZE];

	for (size_t i = 0; i < nr_pids; i++)
		if (!sched_getaffinity(pids[i], sizeof(one), one))
			CPU_OR_S(sizeof(all), all, all, one);
	return CPU_COUNT_S(sizeof(all), all);
}

unsigned int targets_usable_cpus(const struct target_options *options)
{
	/* A command inherits our affinity, and its threads can differ only within that. */
	unsigned int count = options->kind == TARGET_COMMAND ?
				     count_affinity(&(pid_t){ 0 }, 1) :
				     count_affinity(options->pids, options->nr_pids);

	return count ? count : (unsigned int)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

void describe_arguments(char *const *arguments, struct buffer *text)
{
	for (; *arguments; arguments++) {
		const char *argument = *arguments;
		const char *quote =
			!*argument || strpbrk(argument, " \t\n\"\\$&;|<>()*?`") ? "'" : "";

		buffer_printf(text, "%s%s", text->size ? " " : "", quote);
		for (; *argument; argument++) {
			if (*argument != '\'')
				buffer_printf(text, "%c", *argument);
			else
				buffer_printf(text, "%s\\'%s", quote, quote);
		}
		buffer_printf(text, "%s", quote);
	}
}

void targets_describe(const struct target_options *options, struct buffer *text)
{
	switch (options->kind) {
	case TARGET_COMMAND:
		describe_arguments(options->command, text);
		break;
	case TARGET_PROCESSES:
		for (size_t i = 0; i < options->nr_pids; i++)
			buffer_printf(text, "%s%d", i ? "," : "pid ", options->pids[i]);
		break;
	case TARGET_CGROUP:
		buffer_printf(text, "cgroup %s", options->cgroup);
		break;
	default:
		buffer_printf(text, "the whole machine");
	}
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/targets.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/map.h"
#include "base/message.h"
#include "recorder/descendants.h"

/* Long enough for a service to be restarted in it. */
#define EMPTY_CGROUP_PATIENCE_NS (3 * NSEC_PER_SEC)
#define MAX_CPUS 8192
#define MAX_NAMED 16
/* Each pass finds the children of those that the last one attached too late to follow them. */
#define MAX_DESCENDANT_PASSES 4

#define add_notice(targets, ...) refuse(&(targets)->notices[(targets)->nr_notices++], __VA_ARGS__)

/* Adds a process, with its name if that is known, to a list for people. */
static void name_process(struct buffer *list, size_t index, pid_t pid, const char *name)
{
	if (index < MAX_NAMED)
		buffer_printf(list, name ? "%s%d (%.20s)" : "%s%d", index ? ", " : "", pid, name);
	else if (index == MAX_NAMED)
		buffer_printf(list, " and more");
}

static const char *text_of(const struct buffer *list)
{
	return list->size ? (const char *)list->data : "";
}

static int refuse_missing(const pid_t *pids, size_t nr_pids, struct error *error)
{
	struct buffer list = BUFFER_INIT(MEM_RECORDER);

	for (size_t i = 0; i < nr_pids; i++)
		name_process(&list, i, pids[i], NULL);
	refuse(error, "cannot record pid %s: no such process; 'ps -e' lists them", text_of(&list));
	buffer_free(&list);
	return -ESRCH;
}

int targets_init(struct targets *targets, const struct target_options *options, struct error *error)
{
	size_t nr_missing = 0;

	*targets = (struct targets){ .options = options, .cgroup_fd = -1 };
	if (options->kind == TARGET_CGROUP)
		return cgroup_place_find(&targets->cgroup, options->cgroup,
					 options->waits_for_cgroup, error);
	for (size_t i = 0; i < options->nr_pids; i++)
		nr_missing += getsid(options->pids[i]) < 0 && errno == ESRCH;
	if (nr_missing && nr_missing == options->nr_pids)
		return refuse_missing(options->pids, nr_missing, error);
	return 0;
}

void targets_free(struct targets *targets)
{
	if (targets->cgroup_fd >= 0)
		close(targets->cgroup_fd);
	targets->cgroup_fd = -1;
}

static int attach(struct source *source, struct jfrprof_attach target)
{
	target.size = sizeof(target);
	return source_call(source, attach, &target);
}

static int attach_process(const struct targets *targets, struct source *source, pid_t pid)
{
	__u32 flags = (targets->options->no_children ? 0 : JFRPROF_ATTACH_CHILDREN) |
		      (targets->options->kind == TARGET_COMMAND ? JFRPROF_ATTACH_AT_EXEC : 0);

	return attach(source, (struct jfrprof_attach){
				      .kind = JFRPROF_TARGET_PROCESS, .id = pid, .flags = flags });
}

/* Returns -ESRCH only if all are gone. */
static int attach_listed(struct targets *targets, struct source *source)
{
	const struct target_options *options = targets->options;
	struct buffer missing = BUFFER_INIT(MEM_RECORDER);
	size_t nr_missing = 0;
	int err = 0;

	for (size_t i = 0; !err && i < options->nr_pids; i++) {
		err = attach_process(targets, source, options->pids[i]);
		if (err == -ESRCH && nr_missing + 1 < options->nr_pids) {
			name_process(&missing, nr_missing++, options->pids[i], NULL);
			err = 0;
		}
	}
	if (nr_missing)
		add_notice(targets, "pid %s: no such process; recording the other %zu",
			   text_of(&missing), options->nr_pids - nr_missing);
	buffer_free(&missing);
	return err;
}

/* Before the attach, since the children that come after it are recorded. */
static void notice_descendants(struct targets *targets)
{
	struct buffer list = BUFFER_INIT(MEM_RECORDER);
	struct descendants left_out = { 0 };
	size_t count;

	descendants_find(&left_out, targets->options->pids, targets->options->nr_pids);
	count = left_out.found.count;
	for (size_t i = 0; i < count; i++)
		name_process(&list, i, left_out.found.items[i].pid, left_out.found.items[i].name);
	if (count)
		add_notice(
			targets,
			"leaving out %zu child process%s already running: %s; add --descendants to record %s too",
			count, count == 1 ? " that is" : "es that are", text_of(&list),
			count == 1 ? "it" : "them");
	descendants_free(&left_out);
	buffer_free(&list);
}

/* Attaches those that are not in @attached yet. One that has just exited is no error. */
static int attach_new(struct targets *targets, struct source *source,
		      const struct descendants *descendants, struct map *attached)
{
	for (size_t i = 0; i < descendants->found.count; i++) {
		pid_t pid = descendants->found.items[i].pid;
		int err;

		if (map_find(attached, pid))
			continue;
		err = map_insert(attached, pid) ? attach_process(targets, source, pid) : -ENOMEM;
		if (err && err != -ESRCH)
			return err;
	}
	return 0;
}

static int attach_descendants(struct targets *targets, struct source *source)
{
	struct map attached = MAP_INIT(MEM_RECORDER);
	struct descendants descendants = { 0 };
	int err = 0;

	for (int pass = 0; !err && pass < MAX_DESCENDANT_PASSES; pass++) {
		size_t before = attached.count;

		err = descendants_find(&descendants, targets->options->pids, targets->options->nr_pids) ?:
			      attach_new(targets, source, &descendants, &attached);
		if (attached.count == before)
			break;
	}
	descendants_free(&descendants);
	map_free(&attached);
	return err;
}

static int attach_processes(struct targets *targets, struct source *source)
{
	if (targets->options->descendants)
		return attach_listed(targets, source) ?: attach_descendants(targets, source);
	if (!targets->options->no_children)
		notice_descendants(targets);
	return attach_listed(targets, source);
}

static bool is_populated(struct source *source)
{
	struct pollfd session = { .fd = source->fd, .events = POLLRDHUP };

	return !source->targets_are_gone && poll(&session, 1, 0) == 0;
}

static void notice_missing_cgroup(struct targets *targets)
{
	const struct cgroup_place *cgroup = &targets->cgroup;
	const char *absent = cgroup->path + cgroup->existing_length + 1;

	if (targets->options->unit)
		message("waiting for %s to start in %s", targets->options->unit, cgroup->path);
	else
		add_notice(
			targets,
			"waiting for cgroup %s, which does not exist yet; if it should, check the path: %.*s has no '%.*s'",
			cgroup->path, (int)cgroup->existing_length, cgroup->path,
			(int)strcspn(absent, "/"), absent);
}

/* The source matches the path itself: a watch from here would miss a service's first moments. */
static int attach_cgroup_by_path(struct targets *targets, struct source *source)
{
	const char *below = cgroup_place_below_top(&targets->cgroup);
	int top = cgroup_place_open_top(&targets->cgroup), err;

	if (top < 0)
		return -errno;
	err = attach(source,
		     (struct jfrprof_attach){ .kind = JFRPROF_TARGET_CGROUP,
					      .id = top,
					      .path_below = *below ? (uintptr_t)below : 0 });
	close(top);
	if (cgroup_place_was_missing(&targets->cgroup))
		notice_missing_cgroup(targets);
	return err;
}

static int attach_cgroup(struct targets *targets, struct source *source)
{
	int err;

	targets->cgroup_fd = cgroup_place_open(&targets->cgroup);
	if (targets->options->waits_for_cgroup)
		return attach_cgroup_by_path(targets, source);
	if (targets->cgroup_fd < 0)
		return -errno;
	err = attach(source, (struct jfrprof_attach){ .kind = JFRPROF_TARGET_CGROUP,
						      .id = targets->cgroup_fd });
	targets->cgroup_was_populated = !err && is_populated(source);
	return err;
}

int targets_attach(struct targets *targets, struct source *source, pid_t command_pid,
		   struct error *error)
{
	const struct target_options *options = targets->options;
	int err;

	switch (options->kind) {
	case TARGET_COMMAND:
		err = attach_process(targets, source, command_pid);
		break;
	case TARGET_PROCESSES:
		err = attach_processes(targets, source);
		if (err == -ESRCH)
			return refuse_missing(options->pids, options->nr_pids, error);
		break;
	case TARGET_CGROUP:
		err = attach_cgroup(targets, source);
		break;
	default:
		err = attach(source, (struct jfrprof_attach){ .kind = JFRPROF_TARGET_ALL });
	}
	if (err == -EACCES)
		return refuse(error,
			      "cannot attach to the target: perf events show a user only "
			      "their own programs, and none that is setuid; run it with sudo");
	if (err == -EMEDIUMTYPE)
		return refuse(error,
			      "perf events cannot watch this cgroup, which lacks the perf_event "
			      "controller; mount no cgroup v1 with that, and enable any controller "
			      "in its parent's cgroup.subtree_control; or use -p");
	if (err == -EMFILE)
		return refuse(error,
			      "cannot attach to the target: perf events take descriptors for "
			      "each thread and CPU; raise 'ulimit -Hn', or record its cgroup");
	return err ? refuse(error, "cannot attach to the target: %s", strerror(-err)) : 0;
}

const char *targets_check_cgroup(struct targets *targets, struct source *source, uint64_t now_ns,
				 bool any_thread_seen)
{
	bool populated;

	if (targets->options->kind != TARGET_CGROUP)
		return NULL;
	if (targets->cgroup_fd >= 0 && faccessat(targets->cgroup_fd, "cgroup.procs", F_OK, 0) &&
	    errno == ENOENT)
		targets_free(targets);
	if (targets->options->waits_for_cgroup) {
		if (targets->cgroup_fd < 0)
			targets->cgroup_fd = cgroup_place_open(&targets->cgroup);
		return NULL;
	}
	if (targets->cgroup_fd < 0)
		return "The cgroup was removed";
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

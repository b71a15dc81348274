/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Attaches a session to what the options name, and finds out when that is gone. */
#ifndef JFRPROF_RECORDER_TARGETS_H
#define JFRPROF_RECORDER_TARGETS_H

#include "base/buffer.h"
#include "recorder/cgroup_place.h"
#include "recorder/options.h"
#include "source/source.h"

struct targets {
	const struct target_options *options;
	struct cgroup_place cgroup;
	int cgroup_fd; /* or -1 */
	bool cgroup_was_populated;
	uint64_t cgroup_populated_at_ns;
	/* What targets_attach() found missing or left out, for the user. */
	struct error notices[2];
	size_t nr_notices;
};

/* Checks what can be checked before anything starts. Call targets_free() in any case. */
int targets_init(struct targets *targets, const struct target_options *options,
		 struct error *error);
void targets_free(struct targets *targets);

/* @command_pid is the held-back child, if the target is a command. */
int targets_attach(struct targets *targets, struct source *source, pid_t command_pid,
		   struct error *error);

/*
 * Call it every second. Returns why a cgroup's recording should end, or NULL. @any_thread_seen
 * covers processes that came and went between two calls.
 */
const char *targets_check_cgroup(struct targets *targets, struct source *source, uint64_t now_ns,
				 bool any_thread_seen);

/* How many CPUs the targets may run on. */
unsigned int targets_usable_cpus(const struct target_options *options);

/* Appends @arguments, separated by blanks and quoted as for a shell where that matters. */
void describe_arguments(char *const *arguments, struct buffer *text);

/* Appends a NUL-terminated description for people. */
void targets_describe(const struct target_options *options, struct buffer *text);

#endif

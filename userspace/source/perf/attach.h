/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the events for each kind of target, and finds the tasks that are there already. */
#ifndef JFRPROF_SOURCE_PERF_ATTACH_H
#define JFRPROF_SOURCE_PERF_ATTACH_H

#include "source/perf/events.h"
#include "source/perf/tasks.h"

struct attachment {
	enum jfrprof_target_kind kind;
	/* For a cgroup. */
	int top_fd;
	char path_below[JFRPROF_MAX_CGROUP_PATH];
	int cgroup_fd; /* the one that is being recorded, or -1 */
	bool is_populated;
};

#define ATTACHMENT_INIT ((struct attachment){ .top_fd = -1, .cgroup_fd = -1 })

/* As attach() of a source. */
int attachment_add(struct attachment *attachment, struct perf_events *events, struct tasks *tasks,
		   const struct jfrprof_attach *target);
void attachment_free(struct attachment *attachment);

/* Follows a cgroup that is removed and made again. Call it only with the buffers drained. */
int attachment_check_cgroup(struct attachment *attachment, struct perf_events *events,
			    struct tasks *tasks);

/* Nothing reports a move, so this finds the threads that have entered or left the cgroup. */
void attachment_list_members(const struct attachment *attachment, struct tasks *tasks);

#endif

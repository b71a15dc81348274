/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the cgroup v2 that a user means by a path, whether or not it exists yet. */
#ifndef JFRPROF_RECORDER_CGROUP_PLACE_H
#define JFRPROF_RECORDER_CGROUP_PLACE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct cgroup_place {
	char path[PATH_MAX];	/* absolute, with no link, "." or ".." in it */
	size_t top_length;	/* of the part of @path at which the hierarchy is mounted */
	size_t existing_length; /* of the part that existed when it was looked for */
};

/* Takes a directory, or a path inside the hierarchy as /proc/PID/cgroup shows it. */
int cgroup_place_find(struct cgroup_place *place, const char *given, bool may_be_missing,
		      struct error *error);

static inline bool cgroup_place_was_missing(const struct cgroup_place *place)
{
	return place->path[place->existing_length];
}

/* The path from the top of the hierarchy, such as "a/b"; empty for the top itself. */
const char *cgroup_place_below_top(const struct cgroup_place *place);

/* Both return a descriptor of a directory, or -1 with errno set. */
int cgroup_place_open(const struct cgroup_place *place);
int cgroup_place_open_top(const struct cgroup_place *place);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/cgroup_place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "uapi/jfrprof.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

static bool is_cgroup(const char *path, size_t length)
{
	struct statfs file_system;

	return !statfs(strndupa(path, length), &file_system) &&
	       file_system.f_type == CGROUP2_SUPER_MAGIC;
}

/* The length of what comes before the last slash among the first @length bytes, or 0. */
static size_t parent_length(const char *path, size_t length)
{
	const char *slash = memrchr(path, '/', length);

	return slash ? slash - path : 0;
}

/* Resolves the longest start of @given that exists, and returns the length of that, or -errno. */
static ssize_t resolve_existing(const char *given, char resolved[PATH_MAX])
{
	char start[PATH_MAX];

	if (snprintf(start, sizeof(start), "%s", given) >= PATH_MAX)
		return -ENAMETOOLONG;
	while (!realpath(start, resolved)) {
		size_t length = parent_length(start, strlen(start));

		if (errno != ENOENT || !length)
			return -errno;
		start[length] = '\0';
	}
	return strlen(start);
}

static int append_missing(struct cgroup_place *place, const char *missing)
{
	char *names = strdupa(missing), *name;
	size_t length = place->existing_length;

	while ((name = strsep(&names, "/"))) {
		if (!*name || !strcmp(name, "."))
			continue;
		if (!strcmp(name, ".."))
			return -ENOENT;
		length += snprintf(place->path + length, PATH_MAX - length, "/%s", name);
		if (length >= PATH_MAX)
			return -ENAMETOOLONG;
	}
	return length - place->top_length > JFRPROF_MAX_CGROUP_PATH ? -ENAMETOOLONG : 0;
}

/* Returns 0, -EBADF for something that exists and is no cgroup, or -errno. */
static int locate(struct cgroup_place *place, const char *given)
{
	ssize_t existing = resolve_existing(given, place->path);
	size_t parent;
	DIR *directory;

	if (existing < 0)
		return existing;
	place->top_length = place->existing_length = strlen(place->path);
	if (!is_cgroup(place->path, place->existing_length))
		return given[existing] ? -ENOENT : -EBADF;
	/* A cgroup's own files are on that file system too. */
	directory = opendir(place->path);
	if (!directory)
		return -errno;
	closedir(directory);
	while ((parent = parent_length(place->path, place->top_length)) &&
	       is_cgroup(place->path, parent))
		place->top_length = parent;
	return append_missing(place, given + existing);
}

int cgroup_place_find(struct cgroup_place *place, const char *given, bool may_be_missing,
		      struct error *error)
{
	int err = locate(place, given);
	struct cgroup_place inside;
	char under_root[PATH_MAX];

	if (!err && !cgroup_place_was_missing(place))
		return 0;
	if (*given &&
	    snprintf(under_root, sizeof(under_root), CGROUP_ROOT "/%s", given) < PATH_MAX &&
	    !locate(&inside, under_root) &&
	    (err == -ENOENT || !cgroup_place_was_missing(&inside))) {
		*place = inside;
		err = 0;
	}
	if (!err && (may_be_missing || !cgroup_place_was_missing(place)))
		return 0;
	return refuse(error,
		      "cannot record cgroup '%s': %s; name a directory under " CGROUP_ROOT
		      ", or a path from /proc/PID/cgroup",
		      given,
		      err == -EBADF ? "it is not a cgroup v2" : strerror(err ? -err : ENOENT));
}

const char *cgroup_place_below_top(const struct cgroup_place *place)
{
	const char *rest = place->path + place->top_length;

	return rest + (*rest == '/');
}

int cgroup_place_open(const struct cgroup_place *place)
{
	return open(place->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int cgroup_place_open_top(const struct cgroup_place *place)
{
	return open(strndupa(place->path, place->top_length), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

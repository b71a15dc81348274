// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/dump_directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/whole_file.h"
#include "store/private_directory.h"

/* Names sort by time. A recording's name has no character that is special in a pattern. */
#define TIME_FORMAT "%Y%m%dT%H%M%S"
#define NAME_PATTERN "%s-[0-9]???????T??????.???Z-*.jfr"

static void name_dump(const char *recording, const char *trigger, char name[NAME_MAX + 1])
{
	uint64_t now = clock_ns(CLOCK_REALTIME);
	time_t seconds = (time_t)(now / NSEC_PER_SEC);
	char stamp[32];
	struct tm utc;

	strftime(stamp, sizeof(stamp), TIME_FORMAT, gmtime_r(&seconds, &utc));
	snprintf(name, NAME_MAX + 1, "%s-%s.%03dZ-%s.jfr", recording, stamp,
		 (int)(now % NSEC_PER_SEC / NSEC_PER_MSEC), trigger);
}

/* A process's death cannot be recorded again, so only another one may take its dump's place. */
static bool is_protected(const char *name)
{
	return !fnmatch("*Z-crash.jfr", name, 0) || !fnmatch("*Z-oom.jfr", name, 0);
}

/* Keeps the newest dumps of one class that fit in @room, and returns their size. */
static uint64_t keep_newest(int directory, const char *recording, bool protected, uint64_t room)
{
	char pattern[NAME_MAX + 1];
	struct dirent **entries;
	int count = scandirat(directory, ".", &entries, NULL, alphasort);
	uint64_t total = 0, kept = 0;

	if (count < 0)
		return 0;
	snprintf(pattern, sizeof(pattern), NAME_PATTERN, recording);
	while (count--) {
		const char *name = entries[count]->d_name;
		struct stat status;

		if (!fnmatch(pattern, name, 0) && is_protected(name) == protected &&
		    !fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW)) {
			total += status.st_size;
			if (total > room)
				unlinkat(directory, name, 0);
			else
				kept = total;
		}
		free(entries[count]);
	}
	free(entries);
	return kept;
}

static uint64_t room_beside(uint64_t room, uint64_t taken)
{
	return room - MIN(taken, room);
}

/* Removes what must go for a new dump of @bytes. */
static void make_room(const struct dump_directory *dumps, int directory, bool protected,
		      uint64_t bytes)
{
	uint64_t room = room_beside(dumps->max_size, bytes);
	uint64_t kept =
		keep_newest(directory, dumps->recording, true, protected ? room : UINT64_MAX);

	keep_newest(directory, dumps->recording, false, room_beside(room, kept));
}

static int fail(const struct dump_directory *dumps, const char *cause, int err, struct error *error)
{
	refuse(error, "cannot write a dump into %s: %s", dumps->path, cause);
	return err;
}

static int write_into(const struct dump_directory *dumps, int directory,
		      struct dump_request request, const char *name, struct error *error)
{
	uint64_t off_limits = 0;
	struct dump_result result;
	struct whole_file file;
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", directory, name);
	err = whole_file_create(&file, path, 0600);
	if (err)
		return fail(dumps, strerror(-err), err, error);
	if (dumps->max_size && !is_protected(name))
		off_limits = keep_newest(directory, dumps->recording, true, UINT64_MAX);
	if (dumps->max_size)
		request.max_size = MAX(room_beside(dumps->max_size, off_limits), 1);
	err = dump_write(&request, file.fd, &result, error);
	if (!err && off_limits && result.bytes > request.max_size)
		err = fail(
			dumps,
			"the dumps of crashes and OOM kills leave no room; move them away, or raise --dump-dir-size",
			-ENOSPC, error);
	if (err) {
		whole_file_discard(&file);
		return err;
	}
	if (dumps->max_size)
		make_room(dumps, directory, is_protected(name), result.bytes);
	err = whole_file_commit(&file);
	return err ? fail(dumps, strerror(-err), err, error) : 0;
}

int dump_directory_add(const struct dump_directory *dumps, const struct dump_request *source,
		       const char *trigger, char name[NAME_MAX + 1], struct error *error)
{
	struct error cause;
	int directory = directory_open(dumps->path, true, &cause), err;

	if (directory < 0)
		return fail(dumps, cause.text, directory, error);
	name_dump(dumps->recording, trigger, name);
	err = write_into(dumps, directory, *source, name, error);
	close(directory);
	return err;
}

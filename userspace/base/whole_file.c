// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writes to @sibling the path of @name in the directory of @path. */
static int path_beside(const char *path, const char *name, char sibling[PATH_MAX])
{
	const char *slash = strrchr(path, '/');
	int length = slash ? slash + 1 - path : 0;

	return snprintf(sibling, PATH_MAX, "%.*s%s", length, path, name) < PATH_MAX ? 0 :
										      -ENAMETOOLONG;
}

/* Gives the open file a name, or creates it under one if it is not open yet. */
static int name_draft(struct whole_file *file, mode_t mode)
{
	char name[32], draft[PATH_MAX], descriptor[32];
	unsigned long long random;
	int result;

	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return -errno;
	snprintf(name, sizeof(name), ".jfrprof-%016llx", random);
	if (path_beside(file->path, name, draft))
		return -ENAMETOOLONG;
	snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", file->fd);
	if (file->fd >= 0)
		result = linkat(AT_FDCWD, descriptor, AT_FDCWD, draft, AT_SYMLINK_FOLLOW);
	else
		result = file->fd = open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (result < 0)
		return -errno;
	strcpy(file->draft, draft);
	return 0;
}

/* A file without a name leaves nothing behind, however the process ends. Naming it takes /proc. */
static int open_draft(struct whole_file *file, mode_t mode)
{
	char directory[PATH_MAX];

	if (!path_beside(file->path, ".", directory) && !access("/proc/self/fd", X_OK))
		file->fd = open(directory, O_RDWR | O_TMPFILE | O_CLOEXEC, mode);
	return file->fd >= 0 ? 0 : name_draft(file, mode);
}

int whole_file_create(struct whole_file *file, const char *path, mode_t mode)
{
	*file = (struct whole_file){ .fd = -1 };
	snprintf(file->path, sizeof(file->path), "%s", path);
	return open_draft(file, mode);
}

int whole_file_open(struct whole_file *file, const char *path, mode_t mode)
{
	struct stat status;

	*file = (struct whole_file){ .fd = -1 };
	if (stat(path, &status)) {
		if (errno != ENOENT || !*path)
			return -errno;
		return whole_file_create(file, path, mode);
	}
	if (!S_ISREG(status.st_mode)) {
		file->in_place = true;
		file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		return file->fd < 0 ? -errno : 0;
	}
	if (!realpath(path, file->path) || faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS))
		return -errno;
	return open_draft(file, mode & status.st_mode);
}

/* Without this a power loss could undo the rename. Not every directory can be read or synced. */
static void sync_directory(const struct whole_file *file)
{
	char path[PATH_MAX];
	int directory = path_beside(file->path, ".", path) ?
				-1 :
				open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		return;
	fsync(directory);
	close(directory);
}

static int put_in_place(struct whole_file *file)
{
	int err = fsync(file->fd) ? -errno : 0;

	if (!err && !*file->draft)
		err = name_draft(file, 0);
	if (!err && rename(file->draft, file->path))
		err = -errno;
	if (err)
		return err;
	*file->draft = '\0';
	sync_directory(file);
	return 0;
}

int whole_file_commit(struct whole_file *file)
{
	int err = file->in_place ? 0 : put_in_place(file);

	whole_file_discard(file);
	return err;
}

void whole_file_discard(struct whole_file *file)
{
	if (*file->draft)
		unlink(file->draft);
	close(file->fd);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/private_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40

struct walk {
	int fd; /* O_PATH: the directory reached so far */
	char rest[PATH_MAX];
	unsigned int links;
	bool create;
	struct error *error;
};

static int fail(struct walk *walk, int number)
{
	refuse(walk->error, "%s", strerror(number));
	return -number;
}

static int enter(struct walk *walk, int fd)
{
	if (fd < 0)
		return fail(walk, errno);
	if (walk->fd >= 0)
		close(walk->fd);
	walk->fd = fd;
	return 0;
}

static int enter_root(struct walk *walk)
{
	return enter(walk, open("/", O_PATH | O_CLOEXEC));
}

/* The link is read through the descriptor that was checked, so it cannot be swapped meanwhile. */
static int follow(struct walk *walk, int link, uid_t owner, const char *name)
{
	char target[PATH_MAX];
	ssize_t length;

	if (owner != 0 && owner != geteuid()) {
		refuse(walk->error, "'%s' is a symbolic link of another user (uid %u)", name,
		       owner);
		return -EPERM;
	}
	if (++walk->links > MAX_LINKS)
		return fail(walk, ELOOP);
	length = readlinkat(link, "", target, sizeof(target));
	if (length < 0)
		return fail(walk, errno);
	if (length + 1 + strlen(walk->rest) >= sizeof(target))
		return fail(walk, ENAMETOOLONG);
	stpcpy(stpcpy(target + length, "/"), walk->rest);
	memcpy(walk->rest, target, strlen(target) + 1);
	return *target == '/' ? enter_root(walk) : 0;
}

static int step(struct walk *walk, const char *name)
{
	int fd = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), err;
	struct stat status;

	if (fd < 0 && errno == ENOENT && walk->create &&
	    (!mkdirat(walk->fd, name, 0700) || errno == EEXIST))
		fd = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return fail(walk, errno);
	if (fstat(fd, &status))
		err = fail(walk, errno);
	else if (S_ISDIR(status.st_mode))
		return enter(walk, fd);
	else if (S_ISLNK(status.st_mode))
		err = follow(walk, fd, status.st_uid, name);
	else
		err = fail(walk, ENOTDIR);
	close(fd);
	return err;
}

static int walk_rest(struct walk *walk)
{
	for (;;) {
		char *start = walk->rest + strspn(walk->rest, "/"), name[NAME_MAX + 1];
		size_t length = strcspn(start, "/");
		int err;

		if (!length)
			return 0;
		if (length > NAME_MAX)
			return fail(walk, ENAMETOOLONG);
		*(char *)mempcpy(name, start, length) = '\0';
		memmove(walk->rest, start + length, strlen(start + length) + 1);
		err = step(walk, name);
		if (err)
			return err;
	}
}

int directory_open(const char *path, bool create, struct error *error)
{
	struct walk walk = { .fd = -1, .create = create, .error = error };
	int err;

	if (!*path)
		return fail(&walk, ENOENT);
	if (snprintf(walk.rest, sizeof(walk.rest), "%s", path) >= (int)sizeof(walk.rest))
		return fail(&walk, ENAMETOOLONG);
	err = *path == '/' ? enter_root(&walk) : enter(&walk, open(".", O_PATH | O_CLOEXEC));
	if (!err)
		err = walk_rest(&walk);
	if (!err)
		err = enter(&walk, openat(walk.fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (err && walk.fd >= 0)
		close(walk.fd);
	return err ?: walk.fd;
}

int directory_check_private(int fd, struct error *error)
{
	struct stat status;

	if (fstat(fd, &status))
		refuse(error, "%s", strerror(errno));
	else if (status.st_uid != geteuid())
		refuse(error, "it belongs to another user (uid %u)", status.st_uid);
	else if (status.st_mode & (S_IWGRP | S_IWOTH))
		refuse(error, "other users can write to it");
	else
		return 0;
	return -EPERM;
}

int absolute_path(const char *path, char *result, size_t size)
{
	char here[PATH_MAX] = "";

	if (!*path)
		return -ENOENT;
	if (*path != '/' && !getcwd(here, sizeof(here)))
		return -errno;
	if (snprintf(result, size, "%s%s%s", here, *here && here[1] ? "/" : "", path) >= (int)size)
		return -ENAMETOOLONG;
	return 0;
}

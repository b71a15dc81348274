// SPDX-License-Identifier: GPL-2.0-or-later
#include "store/repository_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "store/private_directory.h"

/* A directory that holds nothing else is taken to be meant for us, whatever mkdir made it. */
static void make_private_if_dedicated(const struct repository *repository)
{
	struct stat status;

	if (!repository->history.index.has_other_files &&
	    !fstat(repository->history.directory, &status) && status.st_uid == geteuid() &&
	    !(status.st_mode & S_ISVTX))
		fchmod(repository->history.directory, 0700);
}

static int lock_and_index(struct repository *repository, struct error *cause)
{
	int err;

	if (flock(repository->history.directory, LOCK_EX | LOCK_NB))
		err = -errno;
	else
		err = chunk_index_read(&repository->history.index, repository->history.directory);
	if (err) {
		refuse(cause, "%s",
		       err == -EWOULDBLOCK ? "another recorder is using it" : strerror(-err));
		return err;
	}
	make_private_if_dedicated(repository);
	return directory_check_private(repository->history.directory, cause);
}

void repository_close_directory(struct repository *repository)
{
	if (repository->history.directory >= 0)
		close(repository->history.directory);
	repository->history.directory = -1;
	chunk_index_free(&repository->history.index);
}

int repository_open_directory(struct repository *repository, struct error *cause)
{
	const struct chunk_index *index = &repository->history.index;
	int fd = directory_open(repository->options.path, true, cause), err;

	if (fd < 0)
		return fd;
	repository->history.directory = fd;
	err = lock_and_index(repository, cause);
	if (err)
		repository_close_directory(repository);
	else if (index->files.count)
		repository->number =
			MAX(repository->number, index->files.items[index->files.count - 1].number);
	return err;
}

int repository_create_draft(const struct repository *repository, uint64_t number)
{
	char name[CHUNK_NAME_SIZE];
	int fd;

	unlinkat(repository->history.directory, chunk_draft_name(number, name), 0);
	fd = openat(repository->history.directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
		    0600);
	if (fd < 0)
		return -errno;
	return fd;
}

void repository_remove_draft(const struct repository *repository, uint64_t number)
{
	char name[CHUNK_NAME_SIZE];

	unlinkat(repository->history.directory, chunk_draft_name(number, name), 0);
}

int repository_name_draft(struct repository *repository, uint64_t number)
{
	char draft[CHUNK_NAME_SIZE], name[CHUNK_NAME_SIZE];
	int directory = repository->history.directory;

	repository->has_new_names = true;
	return renameat(directory, chunk_draft_name(number, draft), directory,
			chunk_file_name(number, name)) ?
		       -errno :
		       0;
}

struct chunk_file repository_current_file(const struct repository *repository)
{
	struct chunk_file file = { .number = repository->number };

	chunk_file_describe(&file, repository->fd);
	return file;
}

/* Copies the current file, which is misplaced, into the directory. */
static int put_back(struct repository *repository, const struct chunk_file *file)
{
	int copy = repository_create_draft(repository, file->number), err = MIN(copy, 0);

	for (off_t offset = 0; !err && (uint64_t)offset < file->used;) {
		ssize_t sent = sendfile(copy, repository->fd, &offset, file->used - offset);

		if (sent <= 0)
			err = sent ? -errno : -EIO;
	}
	if (!err)
		err = repository_name_draft(repository, file->number);
	if (err)
		repository_remove_draft(repository, file->number);
	else
		syncer_add(repository->syncer, copy);
	if (copy >= 0)
		close(copy);
	return err;
}

struct chunk_file repository_retire_current_file(struct repository *repository)
{
	struct chunk_file file = repository_current_file(repository), *slot;
	int err = 0;

	if (repository->history.directory < 0 || !file.used)
		return file;
	if (repository->misplaced)
		err = put_back(repository, &file);
	if (err) {
		warn(repository, "cannot put the current chunk back into %s: %s; it is lost",
		     repository->options.path, strerror(-err));
		return file;
	}
	slot = array_push(&repository->history.index.files, MEM_OUTPUT);
	if (slot)
		*slot = file;
	return file;
}

int repository_create_next_file(const struct repository *repository)
{
	int fd;

	if (repository->history.directory >= 0)
		return repository_create_draft(repository, repository->number + 1);
	fd = memfd_create("jfrprof-chunk", MFD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool repository_is_in_place(const struct repository *repository)
{
	char name[CHUNK_NAME_SIZE], path[PATH_MAX + CHUNK_NAME_SIZE];
	struct stat named, open_file;

	snprintf(path, sizeof(path), "%s/%s", repository->options.path,
		 (repository->is_draft ? chunk_draft_name : chunk_file_name)(repository->number,
									     name));
	if (stat(path, &named))
		return errno != ENOENT && errno != ENOTDIR;
	return !fstat(repository->fd, &open_file) && named.st_dev == open_file.st_dev &&
	       named.st_ino == open_file.st_ino;
}

void repository_restore_directory(struct repository *repository)
{
	const char *path = repository->options.path;
	bool is_news = !repository->misplaced;
	struct error cause;

	repository->misplaced = true;
	repository_close_directory(repository);
	if (!repository_open_directory(repository, &cause)) {
		repository->number++;
		repository->has_synced_parent = false;
		warn(repository,
		     "the repository %s was removed, and its older chunks with it; it has been made again",
		     path);
	} else if (is_news) {
		warn(repository,
		     "the repository %s was removed and cannot be made again: %s; until it can, only the newest chunk is kept, in memory",
		     path, cause.text);
	}
}

void repository_sync(struct repository *repository)
{
	int directory = repository->history.directory, parent;

	syncer_add(repository->syncer, repository->fd);
	if (directory < 0 || !repository->has_new_names)
		return;
	syncer_add(repository->syncer, directory);
	repository->has_new_names = false;
	parent = repository->has_synced_parent ?
			 -1 :
			 openat(directory, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	repository->has_synced_parent = true;
	if (parent < 0)
		return;
	syncer_add(repository->syncer, parent);
	close(parent);
}

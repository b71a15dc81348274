/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file that appears whole or not at all: what was at its path stays until it is committed. */
#ifndef JFRPROF_BASE_WHOLE_FILE_H
#define JFRPROF_BASE_WHOLE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct whole_file {
	int fd;
	bool in_place; /* a device or a pipe, which cannot be replaced and is written directly */
	char path[PATH_MAX];
	char draft[PATH_MAX]; /* its name meanwhile; "" while it has none */
};

/*
 * Opens @file->fd, empty, for what is to replace @path, or the file that a symlink there names.
 * @mode is for a new file; one that is replaced passes on no more rights than it had.
 */
int whole_file_open(struct whole_file *file, const char *path, mode_t mode);

/* The same in a directory that others can write: a pipe or a symlink at @path is just replaced. */
int whole_file_create(struct whole_file *file, const char *path, mode_t mode);

/* Both close @file->fd. A commit that fails with -errno has discarded the file. */
int whole_file_commit(struct whole_file *file);
void whole_file_discard(struct whole_file *file);

#endif

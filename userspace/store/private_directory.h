/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens directories for a process that runs as root, along paths that other users may influence. */
#ifndef JFRPROF_STORE_PRIVATE_DIRECTORY_H
#define JFRPROF_STORE_PRIVATE_DIRECTORY_H

#include <stddef.h>

#include <stdbool.h>

#include "base/error.h"

/*
 * Opens @path, following only the symbolic links that belong to this user or to root. With
 * @create, missing directories are made with mode 0700. Returns a descriptor, or -errno with the
 * cause in @error; the caller adds what the directory was for.
 */
int directory_open(const char *path, bool create, struct error *error);

/* Returns 0 if the directory is this user's and nobody else can write to it; else as above. */
int directory_check_private(int fd, struct error *error);

/* Writes @path as seen from the root directory. Returns 0 or -errno. */
int absolute_path(const char *path, char *result, size_t size);

#endif

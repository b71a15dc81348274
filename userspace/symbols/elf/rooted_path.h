/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_SYMBOLS_ELF_ROOTED_PATH_H
#define JFRPROF_SYMBOLS_ELF_ROOTED_PATH_H

/*
 * Opens a regular file for reading as a process whose root is @root_fd would, or as we would for
 * AT_FDCWD. No link leads out of that root, and a FIFO or device is never opened. Returns a
 * descriptor or -errno.
 */
int rooted_path_open(int root_fd, const char *path);

/* The same for the file that the O_PATH descriptor @handle stands for. */
int plain_file_reopen(int handle);

#endif

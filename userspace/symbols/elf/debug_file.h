/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the separate file that holds what was stripped from a program or library. */
#ifndef JFRPROF_SYMBOLS_ELF_DEBUG_FILE_H
#define JFRPROF_SYMBOLS_ELF_DEBUG_FILE_H

#include <limits.h>
#include <stdbool.h>

#include "symbols/elf/elf_file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

/* Where a file came from. Our own root is searched in any case. */
struct file_origin {
	int root_fd;	   /* the target's root directory (O_PATH will do), or -1 */
	const char *path;  /* of the file, or NULL; debug links are looked for beside it */
	bool may_download; /* from debuginfod, as the last resort */
};

/*
 * Tries the build id, the debug link and debuginfod, and accepts only a file whose
 * build id or checksum matches. @origin may be NULL. Returns NULL if there is none.
 */
struct elf_file *debug_file_find(struct elf_file *file, const struct file_origin *origin);

/* Reads .gnu_debuglink. Leaves @link alone if there is no name of a file in it. */
void debug_file_link(const struct elf_file *file, char link[NAME_MAX + 1], uint32_t *checksum);

/* The symbols that .gnu_debugdata holds, as a file; or NULL. */
struct elf_file *debug_file_embedded(struct elf_file *file);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names that a JIT writes to /tmp/perf-PID.map. */
#ifndef JFRPROF_SYMBOLS_NAMES_PERF_MAP_H
#define JFRPROF_SYMBOLS_NAMES_PERF_MAP_H

#include <sys/types.h>

#include "symbols/names/symbol_table.h"

/* Of a larger map only the end is read, which has the newest code. */
#define PERF_MAP_MAX_BYTES (64u << 20)

/* Tells one state of the file from the next. Zero it before the first load. */
struct perf_map_version {
	uint64_t inode;
	uint64_t size;
	int64_t mtime_ns;
};

/* The process whose map is wanted. */
struct perf_map_author {
	pid_t inner_pid; /* as the process sees itself */
	uid_t uid;
	int64_t start_epoch_ns;
};

/*
 * Reads @author's map under its root @root_fd, or under ours if that is negative. Returns 0 with a
 * new table and @version updated, -EALREADY if the map is still at @version, or another -errno.
 * Anyone can write to /tmp, and pids come round again: a map that is neither @author's nor root's
 * gives -EPERM, and one last written before @author started gives -ESTALE.
 */
int perf_map_load(int root_fd, const struct perf_map_author *author,
		  struct perf_map_version *version, struct symbol_table **table);

/* Skips lines that are malformed or unfinished. Where lines overlap, the later one holds. */
int perf_map_parse(const char *text, size_t size, struct symbol_table **table);

#endif

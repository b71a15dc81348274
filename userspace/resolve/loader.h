/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads the targets' files on threads of its own, since any read may block. One thread only opens
 * files, so that those of a short-lived process are caught while a large one is being compiled; a
 * second reads them; a third exists only if debug files are downloaded.
 */
#ifndef JFRPROF_RESOLVE_LOADER_H
#define JFRPROF_RESOLVE_LOADER_H

#include <limits.h>

#include "base/worker.h"
#include "source/source.h"
#include "symbols/names/perf_map.h"
#include "symbols/unwind/unwind_table.h"

enum load_step {
	LOAD_TABLE = 1 << 0,
	LOAD_UPLOAD = 1 << 1, /* without LOAD_TABLE, of the borrowed table in the request */
	LOAD_SYMBOLS = 1 << 2,
	LOAD_DOWNLOAD = 1 << 3, /* alone; symbols are returned if a debug file came */
	LOAD_PERF_MAP = 1 << 4, /* alone */
};

/* Belongs to the loader from loader_submit() until loader_next_done() returns it. */
struct load {
	unsigned int steps;
	uint32_t file_id;
	pid_t pid; /* a process that uses the file: debug files may be under its root */

	/* For LOAD_PERF_MAP. The last two are updated. */
	uint64_t space_id;
	pid_t inner_pid;
	uid_t owner;
	struct perf_map_version version;

	/* Results. Set to NULL what you take over. */
	int error;
	int upload_error;
	struct unwind_table *table;
	struct symbol_table *symbols;
	char *path; /* MEM_SYMBOLS */
	char build_id[BUILD_ID_TEXT_SIZE];
	uint64_t duration_ns;

	/* The loader's own. */
	struct job job;
	struct loader *loader;
	int fd;
	int root_fd;
};

struct loader;

int loader_create(struct loader **loader, struct source *source);
/* Returns false if a thread had to be abandoned, which may still use the source or a table. */
bool loader_destroy(struct loader *loader);

/* Readable while a load is done. */
int loader_done_fd(const struct loader *loader);

/* Whether another load would hold more descriptors than is safe. */
bool loader_is_full(const struct loader *loader);

/* Copies @request. Returns 0 or -errno. */
int loader_submit(struct loader *loader, const struct load *request);

/* A finished load for load_free(), or NULL. */
struct load *loader_next_done(struct loader *loader);
void load_free(struct load *load);

#endif

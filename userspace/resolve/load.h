/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One piece of work on a target's file, and what came of it. */
#ifndef JFRPROF_RESOLVE_LOAD_H
#define JFRPROF_RESOLVE_LOAD_H

#include <sys/types.h>

#include "base/worker.h"
#include "symbols/names/perf_map.h"
#include "symbols/python/interpreter.h"
#include "symbols/unwind/unwind_table.h"

enum load_step {
	LOAD_TABLE = 1 << 0,
	LOAD_UPLOAD = 1 << 1, /* without LOAD_TABLE, of the table that the load borrows */
	LOAD_SYMBOLS = 1 << 2,
	LOAD_DOWNLOAD = 1 << 3, /* alone; symbols are returned if a debug file came */
	LOAD_PERF_MAP = 1 << 4, /* alone */
};

/* The process for which a file is wanted. It may be gone by now. */
struct load_client {
	pid_t pid;
	pid_t inner_pid; /* as the process sees itself */
	uid_t uid;
	gid_t gid;
	uint32_t pid_namespace;
	uint64_t start_ns; /* CLOCK_BOOTTIME */
};

/* It is copied to another process, so it holds no pointer. */
struct load_request {
	unsigned int steps;
	struct load_client client;
	uint32_t file_id;
	uint64_t device; /* of the file */
	struct jfrprof_moved_text moved;
	bool wants_python; /* with LOAD_TABLE */
	/* For LOAD_PERF_MAP. */
	uint64_t space_id;
	struct perf_map_version version;
};

/* Likewise. */
struct load_outcome {
	/*
	 * Besides the usual ones: -ETIMEDOUT if a file system hangs, -EPIPE if the reader died, and
	 * -EAGAIN if memory was short and has been found since.
	 */
	int error;
	char build_id[BUILD_ID_TEXT_SIZE];
	struct elf_code code; /* none unless a frame's offset is one in the file */
	bool holds_generated_code;
	struct python_interpreter python;
	struct perf_map_version version;
	uint64_t cpu_ns;
};

/* Belongs to the loader from loader_submit() until loader_next_done() returns it. */
struct load {
	struct load_request request;
	/* Is set once, as soon as the file is claimed. Any thread may read it. MEM_SYMBOLS. */
	char *_Atomic path;

	/* Results; after an error there may still be some. Set to NULL what you take over. */
	struct load_outcome outcome;
	int upload_error;
	struct unwind_table *table;
	struct symbol_table *symbols;

	/* The loader's own. */
	struct job job;
	struct loader *loader;
	int fd; /* O_PATH, or -1 */
};

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The places where a report looks for debug files, beside the usual ones. */
#ifndef JFRPROF_SYMBOLS_LINES_DEBUG_SOURCES_H
#define JFRPROF_SYMBOLS_LINES_DEBUG_SOURCES_H

#include "base/buffer.h"
#include "base/error.h"
#include "symbols/elf/elf_file.h"

struct debug_source {
	enum {
		SOURCE_ELF,
		SOURCE_ID_TREE, /* a directory named .build-id */
		SOURCE_SPLIT,	/* a .dwo or .dwp file */
	} kind;
	bool was_named; /* by the user, and not found in a directory */
	bool is_shared; /* it has no code, so it can be one that dwz made for several others */
	char *path;
	char build_id[BUILD_ID_TEXT_SIZE];
};

/* Zeroed, it has the usual places only. */
struct debug_sources {
	ARRAY(struct debug_source) list;
	bool may_download;
};

/* Adds a file, or all that is under a directory. Returns 0, or -errno with @error set. */
int debug_sources_add(struct debug_sources *sources, const char *path, struct error *error);
void debug_sources_free(struct debug_sources *sources);

/* Opens a regular file, whoever chose @path. NULL if there is none. */
struct elf_file *debug_sources_open(const char *path);

struct debug_query {
	const char *build_id;
	const char *const *paths; /* where a file with that id was once */
	size_t nr_paths;
	/* Is offered each file with the id, and owns it. Returns whether the search is over. */
	bool (*take)(void *context, struct elf_file *file, const char *path);
	void *context;

	bool saw_other_build; /* at one of @paths */
};

/* Offers the files on this machine. Returns whether one ended the search. */
bool debug_sources_search(const struct debug_sources *sources, struct debug_query *query);

/* Offers debuginfod's file. Returns as above. */
bool debug_sources_download(struct debug_query *query);

#endif

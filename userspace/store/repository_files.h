/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A repository's state, and the steps on its directory and files. repository.c decides when. */
#ifndef JFRPROF_REPOSITORY_FILES_H
#define JFRPROF_REPOSITORY_FILES_H

#include "base/syncer.h"
#include "store/history.h"
#include "store/repository.h"

struct repository {
	struct repository_options options;
	struct history history; /* its directory is locked */
	struct syncer *syncer;
	bool has_new_names, has_synced_parent;

	/* The current file. */
	uint64_t number;
	int fd;
	bool is_draft;	/* it is not a recording yet, and so has no chunk's name */
	bool misplaced; /* it is not in the directory */

	struct jfr_writer_stats at_trim, at_report;
	/* What has been reported, and has not worked since. */
	int write_error, create_error, remove_error;
	bool has_filled_disk;
};

#define warn(repository, ...)                                                            \
	do {                                                                             \
		struct error warning;                                                    \
                                                                                         \
		refuse(&warning, __VA_ARGS__);                                           \
		(repository)->options.warn((repository)->options.context, warning.text); \
	} while (0)

int repository_open_directory(struct repository *repository, struct error *cause);
void repository_close_directory(struct repository *repository);

/* Takes the place of a draft that a killed recorder left. */
int repository_create_draft(const struct repository *repository, uint64_t number);

void repository_remove_draft(const struct repository *repository, uint64_t number);
int repository_name_draft(struct repository *repository, uint64_t number);
struct chunk_file repository_current_file(const struct repository *repository);

/* Adds the current file, which the writer has left, to the history. Returns what it holds. */
struct chunk_file repository_retire_current_file(struct repository *repository);

/* With no directory, one chunk at a time is kept in memory until there is one again. */
int repository_create_next_file(const struct repository *repository);

bool repository_is_in_place(const struct repository *repository);
void repository_restore_directory(struct repository *repository);

/* Files before their names, and the repository before its own name. */
void repository_sync(struct repository *repository);

#endif

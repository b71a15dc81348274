/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gets the targets' files read without ever making the draining thread wait. A thread of its own
 * claims each file at once, so that those of a short-lived process are caught while a large one
 * is being compiled, and passes it on to the readers.
 */
#ifndef JFRPROF_RESOLVE_LOADER_H
#define JFRPROF_RESOLVE_LOADER_H

#include "resolve/reader_spawner.h"
#include "source/source.h"

struct loader;

int loader_create(struct loader **loader, const struct reader_spawner *spawner,
		  struct source *source);
/* Returns false if the claiming thread had to be abandoned: it may use the source or a table. */
bool loader_destroy(struct loader *loader);

/* Readable while a load is done. */
int loader_done_fd(const struct loader *loader);

/* Whether another load for the user @uid would take more than that user's share of descriptors. */
bool loader_is_full(const struct loader *loader, uid_t uid);

/* @table is lent, for LOAD_UPLOAD alone. Returns NULL on failure. */
const struct load *loader_submit(struct loader *loader, const struct load_request *request,
				 struct unwind_table *table);

/* Lets the source drop the files that it has held since before @time_ns. */
void loader_release_files(struct loader *loader, uint64_t time_ns);

/* A finished load for load_free(), or NULL. */
struct load *loader_next_done(struct loader *loader);
void load_free(struct load *load);

#endif

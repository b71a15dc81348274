/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shares the readers out among the loads, so that no target's files can hold up another's.
 *
 * A lane is the loads that would all hang together: those of one user, in one container, on one
 * file system. Each lane does one load at a time. While its reader is stuck, its loads fail at once.
 */
#ifndef JFRPROF_RESOLVE_READER_POOL_H
#define JFRPROF_RESOLVE_READER_POOL_H

#include "resolve/reader_spawner.h"
#include "source/source.h"

struct reader_pool;

/* @finish is called for each load, on any thread. Returns NULL when out of memory or descriptors. */
struct reader_pool *reader_pool_create(const struct reader_spawner *spawner, struct source *source,
				       void (*finish)(struct load *load));

/* Fails the loads that are left, without waiting for any reader. Accepts NULL. */
void reader_pool_destroy(struct reader_pool *pool);

/* From one thread, and not during reader_pool_destroy(). */
void reader_pool_submit(struct reader_pool *pool, struct load *load);

#endif

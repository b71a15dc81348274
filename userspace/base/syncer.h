/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes files to the disk on a thread of its own, so that the caller never waits for a disk. */
#ifndef JFRPROF_BASE_SYNCER_H
#define JFRPROF_BASE_SYNCER_H

#include <stdbool.h>

struct syncer;

/* NULL when out of memory. The thread starts with the first file. */
struct syncer *syncer_create(void);

/*
 * Ask after each flush. True often enough that a power loss costs under five seconds, and never
 * while the disk is still busy with the last round. The first call starts the clock.
 */
bool syncer_is_due(struct syncer *syncer);

/* Syncs a file or a directory soon. The caller may close @fd at once. */
void syncer_add(struct syncer *syncer, int fd);

/* Why syncing has failed or fallen behind, if that is new since the last call; else NULL. */
const char *syncer_news(struct syncer *syncer);

/* Waits a short while for the rest. Returns the last news. Accepts NULL. */
const char *syncer_destroy(struct syncer *syncer);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The process that forks the readers. It is itself forked before the recorder has a session,
 * threads or much memory, so that a reader inherits none of them. It ends with the recorder.
 */
#ifndef JFRPROF_RESOLVE_READER_SPAWNER_H
#define JFRPROF_RESOLVE_READER_SPAWNER_H

#include <stdbool.h>

#include "resolve/load.h"

struct reader_spawner {
	pid_t pid; /* 0 unless it runs */
	int socket;
	bool may_download;
};

/* While the process has one thread. Returns 0 or -errno. */
int reader_spawner_start(struct reader_spawner *spawner, bool may_download);

/* Ends the readers too, as far as a signal can. Accepts a zeroed spawner. */
void reader_spawner_stop(struct reader_spawner *spawner);

/*
 * Returns a socket to a new reader, or -errno. The reader has the identity of @user and no
 * privileges, or if that is NULL the right to read any file. From any thread.
 */
int reader_spawn(const struct reader_spawner *spawner, const struct load_client *user);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recorder's end of the talk with one reader. All of it blocks, on a thread of the pool. */
#ifndef JFRPROF_RESOLVE_READER_LINK_H
#define JFRPROF_RESOLVE_READER_LINK_H

#include "resolve/reader_spawner.h"
#include "source/source.h"

/* A reader that has made no progress for this long waits for a file system that hangs. */
#define READER_STUCK_SECONDS 3

struct reader_link {
	int socket;    /* -1 without a reader */
	int cancel_fd; /* once it is readable, every wait ends with -ECANCELED */
	clockid_t cpu_clock;
	size_t granted_bytes; /* counted as MEM_READERS */
};

/* Starts a reader, as reader_spawn() does. Returns 0 or -errno. */
int reader_link_open(struct reader_link *link, const struct reader_spawner *spawner,
		     const struct load_client *user);
void reader_link_close(struct reader_link *link);

/*
 * Has the reader do @load, and gives the table to @source. Returns 0 if the reader answered, with
 * an error or without. After -errno it takes no more requests: -ETIMEDOUT says that it is stuck.
 */
int reader_link_perform(struct reader_link *link, struct load *load, struct source *source);

/* Waits until a reader that was stuck moves again or is gone. */
void reader_link_await_release(struct reader_link *link);

/* Gives @load's table to @source. */
void load_upload(struct load *load, struct source *source);

#endif

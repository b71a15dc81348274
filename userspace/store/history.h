/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A repository's finished files, and the limits to which they are given up. */
#ifndef JFRPROF_STORE_HISTORY_H
#define JFRPROF_STORE_HISTORY_H

#include "store/chunk_index.h"

struct history {
	int directory; /* -1 while it is gone */
	struct chunk_index index;
	/* 0 is no limit. */
	uint64_t max_age_ns;
	uint64_t max_size;
	uint64_t
		room; /* the most that the disk has had for the repository, its own files included */
};

uint64_t history_size(const struct history *history);

/* Returns 0, or -errno if the file is still there. */
int history_remove_oldest(struct history *history);

/*
 * Keeps the age and the size, counting the @current file in. Leaves @headroom free for what comes
 * before the next call, but not at the cost of all history. Returns as above.
 */
int history_trim(struct history *history, const struct chunk_file *current, uint64_t headroom);

/* Looks at the disk to update @history->room. */
void history_note_room(struct history *history, const struct chunk_file *current);

/* For a disk that is full: whether the repository itself has taken the room, and not others. */
bool history_fills_disk(const struct history *history, const struct chunk_file *current);

#endif

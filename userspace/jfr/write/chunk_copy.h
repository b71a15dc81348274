/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Joins files of our own chunks into one recording, keeping whatever part of each is intact. */
#ifndef JFR_CHUNK_COPY_H
#define JFR_CHUNK_COPY_H

#include "jfr/chunk.h"

struct jfr_copy {
	int fd; /* the output, empty at first */
	/* Events that ended before this are left out; those that describe a chunk are kept. */
	uint64_t from_epoch_ns;
	/* Likewise for events that begin at this or later. 0 for no limit. */
	uint64_t to_epoch_ns;
	/* Set it after leaving out a file, so that the JDK does not carry keys across the gap. */
	bool after_gap;

	off_t size;
	uint64_t duration_ns;	      /* of what has been copied */
	struct jfr_chunk_header last; /* of the output; zeroed at first */
	bool ended_open;    /* the latest file's intact part ended in padding, not in damage */
	bool ended_outside; /* its last chunk ended outside the wanted time */
};

/*
 * Appends the flushes in the file @fd, up to the first that is cut short, is too large or fails its
 * checksum. Sizes in the file's headers are not trusted. Sets @intact_bytes to how far the file was
 * good. Returns 0, or -errno if the output cannot be written.
 */
int jfr_copy_chunks(struct jfr_copy *copy, int fd, off_t *intact_bytes);

/* Marks the last chunk so far as one that its recorder never closed. Returns 0 or -errno. */
int jfr_copy_mark_unfinished(struct jfr_copy *copy);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Joins files of our own chunks into one recording, keeping whatever part of each is intact. */
#ifndef JFR_CHUNK_COPY_H
#define JFR_CHUNK_COPY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Far above the writer's backlog, which bounds a flush. */
#define JFR_COPY_MAX_FLUSH_BYTES ((size_t)16 << 20)

struct jfr_copy {
	int fd; /* the output, empty at first */
	/* Events that ended before this are left out; those that describe a chunk are kept. */
	uint64_t from_epoch_ns;
	/* Set it after leaving out a file, so that the JDK does not carry keys across the gap. */
	bool after_gap;

	off_t size;
	uint64_t start_epoch_ns, end_epoch_ns; /* of what has been copied */
};

/*
 * Appends the flushes in the file @fd, up to the first that is cut short, is too large or fails its
 * checksum. Sizes in the file's headers are not trusted. Sets @intact_bytes to how far the file was
 * good. Returns 0, or -errno if the output cannot be written.
 */
int jfr_copy_chunks(struct jfr_copy *copy, int fd, off_t *intact_bytes);

#endif

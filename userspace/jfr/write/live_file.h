/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Adds segments to a file that is a valid recording after every write.
 *
 * The JDK refuses a file that is longer or shorter than its headers say, so data cannot be appended
 * first and counted afterwards. What can be relied on is that a kill never parts a write within
 * one page. So:
 *
 * - The file grows by pages, each of which is a whole, blank chunk.
 * - The open chunk ends in a padding event, which is then stretched over those pages.
 * - A segment is written inside the padding, where no reader looks. The header takes up its
 *   checkpoint, and last of all the segment's first bytes replace the padding's head.
 * - A chunk's last segment is followed by a blank chunk, which the next chunk takes over.
 *
 * A power loss can leave any mix of old and new pages. The segments' checksums sort that out.
 */
#ifndef JFRPROF_JFR_WRITE_LIVE_FILE_H
#define JFRPROF_JFR_WRITE_LIVE_FILE_H

#include "jfr/chunk.h"

struct jfr_live_file {
	int fd;
	off_t chunk;	/* where the open or blank chunk starts */
	off_t end;	/* and ends; at a page boundary */
	off_t length;	/* of the file: beyond @end after a failure to take in new pages */
	uint64_t limit; /* on @length; 0 for none */
	/* Of the open chunk, with a size that leaves out the padding. Zeroed if there is none. */
	struct jfr_chunk_header header;
};

/* @fd is empty, and stays the caller's. */
void jfr_live_file_init(struct jfr_live_file *file, int fd);

/*
 * Seals @segment, whose checkpoint is at @checkpoint, as ending at @ticks, and adds it to the chunk
 * that @header describes and to @header. What @segment holds before the checkpoint stays as it is.
 * Only a segment that @closes the chunk may use the room that is kept back for saying what a full
 * disk cost. On -errno the recording in the file and @header are as they were.
 */
int jfr_live_file_append(struct jfr_live_file *file, struct jfr_chunk_header *header,
			 struct buffer *segment, size_t checkpoint, uint64_t ticks, bool closes);

/* Leaves a chunk that cannot be closed as it is, so that the next one follows its padding. */
void jfr_live_file_abandon_chunk(struct jfr_live_file *file);

/* Cuts off the blank chunk at the end, if the last chunk was closed. Nothing may be added later. */
void jfr_live_file_finish(const struct jfr_live_file *file);

#endif

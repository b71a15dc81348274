/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The framing of the chunks that we write.
 *
 * A chunk is a header, the metadata, and one segment for each flush: that flush's events, then a
 * checkpoint with the constants that they were the first to use. So a chunk cut after any
 * checkpoint is complete. Readers ignore a checkpoint's duration; ours holds the CRC-32 of the
 * segment (the first one includes the metadata), by which a repair after a power loss knows what
 * really reached the disk.
 *
 * A chunk that has not been closed ends in padding; see write/live_file.h.
 */
#ifndef JFR_CHUNK_H
#define JFR_CHUNK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

#define JFR_CHUNK_HEADER_SIZE 68
#define JFR_METADATA_EVENT 0
#define JFR_CHECKPOINT_EVENT 1
/* No chunk declares this type, so readers step over its events. */
#define JFR_PADDING_EVENT 89
#define JFR_SIZE_WIDTH 4
#define JFR_PADDING_HEAD_SIZE (JFR_SIZE_WIDTH + 1)
#define JFR_CHECKSUM_WIDTH 5
/* A checkpoint's fields before its pools all have a fixed width. */
#define JFR_CHECKPOINT_HEAD_SIZE (JFR_SIZE_WIDTH + 1 + 9 + JFR_CHECKSUM_WIDTH + 9 + 1)
/* Far above the writer's backlog, which bounds a segment. */
#define JFR_MAX_SEGMENT_BYTES ((size_t)16 << 20)

struct jfr_chunk_header {
	uint64_t size;
	uint64_t checkpoint; /* the offset of the last one; 0 before the first flush */
	uint64_t metadata; /* its offset; 0 if it follows the header, as in all but blank chunks */
	uint64_t start_epoch_ns;
	uint64_t duration;
	uint64_t start_ticks; /* a tick is a nanosecond; negative once the clock was set back */
};

void jfr_chunk_header_encode(const struct jfr_chunk_header *header,
			     uint8_t out[JFR_CHUNK_HEADER_SIZE]);
/* False unless the bytes are the header of a chunk of ours. */
bool jfr_chunk_header_decode(struct jfr_chunk_header *header,
			     const uint8_t in[JFR_CHUNK_HEADER_SIZE]);

/*
 * Fills in the head of the checkpoint at @checkpoint in a segment of @size bytes, and adds the
 * segment to @header as ending at @ticks.
 */
void jfr_segment_seal(struct jfr_chunk_header *header, uint8_t *segment, size_t checkpoint,
		      size_t size, uint64_t ticks);
/* Whether a segment is as it was sealed. If so, sets @ticks. */
bool jfr_segment_check(const uint8_t *segment, size_t checkpoint, size_t size, uint64_t *ticks);

/* Writes the head of a padding event that takes @size bytes in all, and returns its end. */
uint8_t *jfr_put_padding(uint8_t *out, size_t size);

/*
 * A writer holds a lock on its file until it closes it or dies. That tells a file which is still
 * growing from one that broke off. Neither call waits.
 */
void jfr_mark_being_written(int fd);
bool jfr_is_being_written(int fd);

/* pwrite() until all is written. Returns 0 or -errno. */
int jfr_write_fully(int fd, const void *data, size_t size, off_t offset);

/*
 * Makes @segment all of a chunk with no events and no constants, for a checkpoint at
 * @metadata_size to be sealed.
 *
 * The JDK keeps a key's meaning from the chunk before, even where the next chunk defines it anew.
 * This makes it forget, so it goes between any two chunks whose keys are not known to agree.
 */
void jfr_separator_segment(struct buffer *segment, const uint8_t *metadata, size_t metadata_size);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/chunk.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"
#include "jfr/encode.h"
#include "jfr/events.h"

#define MAGIC "FLR\0\0\2\0\1" /* version 2.1 */
#define FLAG_COMPRESSED_INTEGERS 1
#define CHECKPOINT_FLUSH 1

struct wire_header {
	char magic[8];
	uint64_t size, checkpoint, metadata, start_epoch_ns, duration, start_ticks,
		ticks_per_second;
	/* The state stays 0, "finished": JDK 21 and later refuse a chunk that is left open. */
	uint8_t state, unused[2], flags;
} __attribute__((packed));

struct checkpoint_head {
	uint8_t size[JFR_SIZE_WIDTH], type, ticks[9], checksum[JFR_CHECKSUM_WIDTH], to_previous[9];
	uint8_t flags;
};

_Static_assert(sizeof(struct wire_header) == JFR_CHUNK_HEADER_SIZE, "as on the wire");
_Static_assert(sizeof(struct checkpoint_head) == JFR_CHECKPOINT_HEAD_SIZE, "as on the wire");
_Static_assert(JFR_EVENT_COUNT + 2 <= JFR_PADDING_EVENT, "no event has the padding's type id");

void jfr_chunk_header_encode(const struct jfr_chunk_header *header,
			     uint8_t out[JFR_CHUNK_HEADER_SIZE])
{
	struct wire_header wire = {
		.size = htobe64(header->size),
		.checkpoint = htobe64(header->checkpoint),
		.metadata = htobe64(header->metadata ?: JFR_CHUNK_HEADER_SIZE),
		.start_epoch_ns = htobe64(header->start_epoch_ns),
		.duration = htobe64(header->duration),
		.start_ticks = htobe64(header->start_ticks),
		.ticks_per_second = htobe64(NSEC_PER_SEC),
		.flags = FLAG_COMPRESSED_INTEGERS,
	};

	memcpy(wire.magic, MAGIC, sizeof(wire.magic));
	memcpy(out, &wire, sizeof(wire));
}

bool jfr_chunk_header_decode(struct jfr_chunk_header *header,
			     const uint8_t in[JFR_CHUNK_HEADER_SIZE])
{
	struct wire_header wire;

	memcpy(&wire, in, sizeof(wire));
	*header = (struct jfr_chunk_header){
		.size = be64toh(wire.size),
		.checkpoint = be64toh(wire.checkpoint),
		.start_epoch_ns = be64toh(wire.start_epoch_ns),
		.duration = be64toh(wire.duration),
		.start_ticks = be64toh(wire.start_ticks),
	};
	return !memcmp(wire.magic, MAGIC, sizeof(wire.magic)) &&
	       be64toh(wire.metadata) == JFR_CHUNK_HEADER_SIZE &&
	       be64toh(wire.ticks_per_second) == NSEC_PER_SEC;
}

static void put_checksum(uint8_t *out, const uint8_t *segment, size_t checkpoint, size_t size)
{
	size_t before = checkpoint + offsetof(struct checkpoint_head, checksum);
	size_t after = before + JFR_CHECKSUM_WIDTH;

	jfr_put_padded(out, crc32_z(crc32_z(0, segment, before), segment + after, size - after),
		       JFR_CHECKSUM_WIDTH);
}

void jfr_segment_seal(struct jfr_chunk_header *header, uint8_t *segment, size_t checkpoint,
		      size_t size, uint64_t ticks)
{
	struct checkpoint_head *head = (struct checkpoint_head *)(segment + checkpoint);
	uint64_t offset = header->size + checkpoint;

	jfr_put_padded(head->size, size - checkpoint, sizeof(head->size));
	head->type = JFR_CHECKPOINT_EVENT;
	jfr_put_padded(head->ticks, ticks, sizeof(head->ticks));
	jfr_put_padded(head->to_previous, header->checkpoint ? header->checkpoint - offset : 0,
		       sizeof(head->to_previous));
	head->flags = CHECKPOINT_FLUSH;
	put_checksum(head->checksum, segment, checkpoint, size);
	header->checkpoint = offset;
	header->size += size;
	header->duration = ticks - header->start_ticks;
}

bool jfr_segment_check(const uint8_t *segment, size_t checkpoint, size_t size, uint64_t *ticks)
{
	const struct checkpoint_head *head = (const struct checkpoint_head *)(segment + checkpoint);
	uint8_t checksum[JFR_CHECKSUM_WIDTH];

	if (size - checkpoint <= sizeof(*head))
		return false;
	put_checksum(checksum, segment, checkpoint, size);
	if (memcmp(checksum, head->checksum, sizeof(checksum)) != 0)
		return false;
	*ticks = head->ticks[8];
	for (int i = 7; i >= 0; i--)
		*ticks = *ticks << 7 | (head->ticks[i] & 0x7f);
	return true;
}

uint8_t *jfr_put_padding(uint8_t *out, size_t size)
{
	out = jfr_put_padded(out, size, JFR_SIZE_WIDTH);
	*out++ = JFR_PADDING_EVENT;
	return out;
}

/* On a byte that no file reaches, since SMB would keep readers away from a locked one. */
static struct flock writers_lock(void)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = INT64_MAX - 1, .l_len = 1 };
}

void jfr_mark_being_written(int fd)
{
	struct flock lock = writers_lock();

	fcntl(fd, F_OFD_SETLK, &lock);
}

bool jfr_is_being_written(int fd)
{
	struct flock lock = writers_lock();

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type == F_WRLCK;
}

int jfr_write_fully(int fd, const void *data, size_t size, off_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			pwrite(fd, (const char *)data + done, size - done, offset + (off_t)done);

		if (written > 0)
			done += written;
		else if (!written)
			return -EIO;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

void jfr_separator_segment(struct buffer *segment, const uint8_t *metadata, size_t metadata_size)
{
	static const uint8_t checkpoint_of_no_pools[JFR_CHECKPOINT_HEAD_SIZE + 1];

	buffer_clear(segment);
	buffer_append(segment, metadata, metadata_size);
	buffer_append(segment, checkpoint_of_no_pools, sizeof(checkpoint_of_no_pools));
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/chunk.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"
#include "base/memory.h"
#include "jfr/encode.h"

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

void jfr_chunk_header_encode(const struct jfr_chunk_header *header,
			     uint8_t out[JFR_CHUNK_HEADER_SIZE])
{
	struct wire_header wire = {
		.size = htobe64(header->size),
		.checkpoint = htobe64(header->checkpoint),
		.metadata = htobe64(JFR_CHUNK_HEADER_SIZE),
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

ssize_t jfr_write_separator(int fd, off_t offset, const struct jfr_chunk_header *next,
			    const uint8_t *metadata, size_t metadata_size)
{
	struct jfr_chunk_header header = {
		.size = JFR_CHUNK_HEADER_SIZE,
		.start_epoch_ns = next->start_epoch_ns,
		.start_ticks = next->start_ticks,
	};
	size_t segment_size = metadata_size + JFR_CHECKPOINT_HEAD_SIZE + 1; /* a count of 0 pools */
	uint8_t *chunk = mem_calloc(MEM_OUTPUT, 1, JFR_CHUNK_HEADER_SIZE + segment_size);
	int err;

	if (!chunk)
		return -ENOMEM;
	memcpy(chunk + JFR_CHUNK_HEADER_SIZE, metadata, metadata_size);
	jfr_segment_seal(&header, chunk + JFR_CHUNK_HEADER_SIZE, metadata_size, segment_size,
			 header.start_ticks);
	jfr_chunk_header_encode(&header, chunk);
	err = jfr_write_fully(fd, chunk, header.size, offset);
	mem_free(MEM_OUTPUT, chunk);
	return err ? err : (ssize_t)header.size;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/write/live_file.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"
#include "jfr/encode.h"

/* The smallest page of any machine. */
#define PAGE_BYTES 4096
/* Enough for a jfrprof.EventsLost for each of 25 types. */
#define LAST_WORDS_BYTES 2048
#define BLANK_HEAD_SIZE (JFR_CHUNK_HEADER_SIZE + JFR_PADDING_HEAD_SIZE)

/*
 * The least that the JDK takes for a chunk's metadata and constants. Each new page ends with this,
 * inside its padding, so a blank chunk can be stretched to the end of any page.
 */
/* clang-format off */
static const struct blank_tail {
	uint8_t metadata[39], checkpoint[7];
} blank_tail = {
	.metadata = {
		sizeof(blank_tail.metadata), JFR_METADATA_EVENT, 0, 0, /* time, duration */
		1, /* an id that is not that of the real metadata */
		3, /* strings */
		JFR_STRING_UTF8, 4, 'r', 'o', 'o', 't',
		JFR_STRING_UTF8, 8, 'm', 'e', 't', 'a', 'd', 'a', 't', 'a',
		JFR_STRING_UTF8, 6, 'r', 'e', 'g', 'i', 'o', 'n',
		0, 0, 2, 1, 0, 0, 2, 0, 0, /* <root><metadata/><region/></root> */
	},
	.checkpoint = { sizeof(blank_tail.checkpoint), JFR_CHECKPOINT_EVENT },
};
/* clang-format on */

void jfr_live_file_init(struct jfr_live_file *file, int fd)
{
	*file = (struct jfr_live_file){ .fd = fd };
	jfr_mark_being_written(fd);
}

static bool has_open_chunk(const struct jfr_live_file *file)
{
	return file->header.checkpoint;
}

/* Where the next segment goes, and where the padding's head is now. */
static off_t segment_offset(const struct jfr_live_file *file)
{
	return file->chunk + (off_t)(file->header.size ?: JFR_CHUNK_HEADER_SIZE);
}

/* A blank chunk of @size bytes is dated at the end of @latest. */
static void put_blank_head(uint8_t out[BLANK_HEAD_SIZE], const struct jfr_chunk_header *latest,
			   off_t size)
{
	const struct jfr_chunk_header blank = {
		.size = size,
		.checkpoint = size - sizeof(blank_tail.checkpoint),
		.metadata = size - sizeof(blank_tail),
		.start_epoch_ns = latest->start_epoch_ns + latest->duration,
		.start_ticks = latest->start_ticks + latest->duration,
	};

	jfr_chunk_header_encode(&blank, out);
	jfr_put_padding(out + JFR_CHUNK_HEADER_SIZE, size - JFR_CHUNK_HEADER_SIZE);
}

static int write_header(const struct jfr_live_file *file, struct jfr_chunk_header header, off_t end)
{
	uint8_t bytes[JFR_CHUNK_HEADER_SIZE];

	header.size = end - file->chunk;
	jfr_chunk_header_encode(&header, bytes);
	return jfr_write_fully(file->fd, bytes, sizeof(bytes), file->chunk);
}

static void cut_to(const struct jfr_live_file *file, off_t length)
{
	while (ftruncate(file->fd, length) && errno == EINTR)
		continue;
}

/* The kernel would cut a write short at RLIMIT_FSIZE, in the middle of a page. */
static bool may_grow_to(const struct jfr_live_file *file, uint64_t length)
{
	struct rlimit limit;

	return (!file->limit || length <= file->limit) &&
	       (getrlimit(RLIMIT_FSIZE, &limit) || length <= limit.rlim_cur);
}

static int add_blank_pages(struct jfr_live_file *file, const struct jfr_chunk_header *latest,
			   off_t length)
{
	uint8_t page[PAGE_BYTES] = { 0 };
	int err = may_grow_to(file, length) ? 0 : -EFBIG;

	put_blank_head(page, latest, sizeof(page));
	memcpy(page + sizeof(page) - sizeof(blank_tail), &blank_tail, sizeof(blank_tail));
	for (off_t at = file->length; at < length && !err; at += PAGE_BYTES)
		err = jfr_write_fully(file->fd, page, sizeof(page), at);
	if (err)
		cut_to(file, file->length);
	else
		file->length = length;
	return err;
}

/* Readers put up with padding that reaches past its chunk, so the padding is stretched first. */
static int stretch_to_length(const struct jfr_live_file *file,
			     const struct jfr_chunk_header *latest)
{
	uint8_t head[BLANK_HEAD_SIZE];

	if (!has_open_chunk(file)) {
		put_blank_head(head, latest, file->length - file->chunk);
		return jfr_write_fully(file->fd, head, BLANK_HEAD_SIZE, file->chunk);
	}
	jfr_put_padding(head, file->length - segment_offset(file));
	return jfr_write_fully(file->fd, head, JFR_PADDING_HEAD_SIZE, segment_offset(file)) ?:
		       write_header(file, file->header, file->length);
}

static int make_room(struct jfr_live_file *file, const struct jfr_chunk_header *latest, off_t end)
{
	int err = 0;

	if (end <= file->end)
		return 0;
	if (end > file->length)
		err = add_blank_pages(file, latest, roundup(end, PAGE_BYTES));
	if (!err)
		err = stretch_to_length(file, latest);
	if (!err)
		file->end = file->length;
	return err;
}

/* What follows a segment is later replaced in one write, so it must not cross into another page. */
static void keep_trailer_in_one_page(const struct jfr_live_file *file, struct buffer *segment,
				     size_t *checkpoint, size_t trailer_size)
{
	size_t left = PAGE_BYTES - (segment_offset(file) + segment->size) % PAGE_BYTES;
	size_t padding = MAX(left, JFR_PADDING_HEAD_SIZE);
	uint8_t *at;

	if (left >= trailer_size || !buffer_reserve(segment, padding))
		return;
	at = segment->data + *checkpoint;
	memmove(at + padding, at, segment->size - *checkpoint);
	memset(at, 0, padding);
	jfr_put_padding(at, padding);
	*checkpoint += padding;
	segment->size += padding;
}

/* Shows readers a segment that lies hidden in the padding. The chunk will end at @end. */
static int publish(const struct jfr_live_file *file, struct jfr_chunk_header header,
		   const uint8_t *segment, off_t end)
{
	bool is_covered = header.checkpoint < file->header.size + JFR_PADDING_HEAD_SIZE;
	uint8_t head[BLANK_HEAD_SIZE];
	int err;

	if (!has_open_chunk(file)) {
		header.size = end - file->chunk;
		jfr_chunk_header_encode(&header, head);
		memcpy(head + JFR_CHUNK_HEADER_SIZE, segment, JFR_PADDING_HEAD_SIZE);
		return jfr_write_fully(file->fd, head, sizeof(head), file->chunk);
	}
	/*
	 * The constants go before the events that name them. But the header cannot point at a
	 * checkpoint that the padding's head still covers; with no events, there is no hurry.
	 */
	err = write_header(file, is_covered ? file->header : header, end);
	if (!err)
		err = jfr_write_fully(file->fd, segment, JFR_PADDING_HEAD_SIZE,
				      segment_offset(file));
	if (err)
		write_header(file, file->header, file->end);
	else if (is_covered)
		write_header(file, header, end); /* the file is valid without it */
	return err;
}

int jfr_live_file_append(struct jfr_live_file *file, struct jfr_chunk_header *header,
			 struct buffer *segment, size_t checkpoint, uint64_t ticks, bool closes)
{
	size_t trailer_size = closes ? BLANK_HEAD_SIZE : JFR_PADDING_HEAD_SIZE;
	off_t spare = BLANK_HEAD_SIZE + sizeof(blank_tail), after;
	struct jfr_chunk_header next = *header;
	uint8_t *trailer;
	int err;

	keep_trailer_in_one_page(file, segment, &checkpoint, trailer_size);
	trailer = buffer_reserve(segment, trailer_size);
	if (segment->failed)
		return -ENOMEM;
	jfr_segment_seal(&next, segment->data, checkpoint, segment->size, ticks);
	after = file->chunk + (off_t)next.size;
	err = make_room(file, header, after + spare + (closes ? 0 : LAST_WORDS_BYTES));
	if (err)
		return err;
	if (closes)
		put_blank_head(trailer, &next, file->end - after);
	else
		jfr_put_padding(trailer, file->end - after);
	err = jfr_write_fully(file->fd, segment->data + JFR_PADDING_HEAD_SIZE,
			      segment->size + trailer_size - JFR_PADDING_HEAD_SIZE,
			      segment_offset(file) + JFR_PADDING_HEAD_SIZE);
	if (!err)
		err = publish(file, next, segment->data, closes ? after : file->end);
	if (err)
		return err;
	*header = next;
	file->header = next;
	if (closes) {
		file->header = (struct jfr_chunk_header){ 0 };
		file->chunk = after;
	}
	return 0;
}

void jfr_live_file_abandon_chunk(struct jfr_live_file *file)
{
	if (has_open_chunk(file))
		file->chunk = file->end;
	file->header = (struct jfr_chunk_header){ 0 };
}

void jfr_live_file_finish(const struct jfr_live_file *file)
{
	if (!has_open_chunk(file) && file->chunk)
		cut_to(file, file->chunk);
}

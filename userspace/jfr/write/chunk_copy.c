// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/write/chunk_copy.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "jfr/chunk.h"
#include "jfr/cursor.h"
#include "jfr/encode.h"
#include "jfr/events.h"

#define READ_BYTES ((size_t)64 << 10)

struct copy_input {
	int fd;
	off_t offset;	      /* of the first byte not yet copied */
	struct buffer window; /* the file from there on */
};

struct copier {
	struct jfr_copy *copy;
	struct copy_input source;
	struct buffer segment;
	struct jfr_chunk_header header; /* of the output's last chunk */
	uint64_t from_ticks;		/* 0 if the whole chunk is wanted */
};

struct event_head {
	uint64_t size, type;
	size_t fields; /* the offset of the first */
};

/* Whether the window now holds @size bytes. A read error counts as the end of the file. */
static bool fill(struct copy_input *source, size_t size)
{
	struct buffer *window = &source->window;

	while (window->size < size) {
		uint8_t *end = buffer_reserve(window, READ_BYTES);
		ssize_t got = end ? pread(source->fd, end, READ_BYTES,
					  source->offset + (off_t)window->size) :
				    0;

		if (got > 0)
			window->size += got;
		else if (!got || errno != EINTR)
			break;
	}
	return window->size >= size;
}

static void consume(struct copy_input *source, size_t size)
{
	source->offset += (off_t)size;
	source->window.size -= size;
	memmove(source->window.data, source->window.data + size, source->window.size);
}

static bool get_event_head(const uint8_t *event, size_t available, struct event_head *head)
{
	struct jfr_cursor cursor = { .at = event, .end = event + available };

	head->size = jfr_cursor_number(&cursor);
	head->type = jfr_cursor_number(&cursor);
	head->fields = cursor.at - event;
	return !cursor.failed && head->size >= head->fields;
}

/* Finds the checkpoint that ends the segment at the start of the window, and checks it. */
static bool find_segment(struct copy_input *source, size_t *checkpoint, size_t *size,
			 uint64_t *ticks)
{
	struct event_head head;

	*size = 0;
	do {
		*checkpoint = *size;
		fill(source, *size + 2 * JFR_VARINT_MAX);
		if (*size >= source->window.size ||
		    !get_event_head(source->window.data + *size, source->window.size - *size,
				    &head) ||
		    head.size > JFR_MAX_SEGMENT_BYTES - *size || !fill(source, *size + head.size))
			return false;
		*size += head.size;
	} while (head.type != JFR_CHECKPOINT_EVENT);
	return jfr_segment_check(source->window.data, *checkpoint, *size, ticks);
}

static bool describes_chunk(enum jfr_event event)
{
	return event == JFR_MODULE || event == JFR_RECORDING_INFO ||
	       event == JFR_ACTIVE_RECORDING || event == JFR_ACTIVE_SETTING ||
	       event == JFR_OS_INFORMATION || event == JFR_CPU_INFORMATION ||
	       event == JFR_PHYSICAL_MEMORY || event == JFR_UNMEASURED_HEAP || event == JFR_LABEL;
}

static void append_retimed(struct buffer *out, uint64_t type, uint64_t ticks, const uint8_t *rest,
			   size_t rest_size)
{
	uint8_t head[JFR_SIZE_WIDTH + 2 * JFR_VARINT_MAX];
	size_t size = jfr_put_varint(jfr_put_varint(head + JFR_SIZE_WIDTH, type), ticks) - head;

	jfr_put_padded(head, size + rest_size, JFR_SIZE_WIDTH);
	buffer_append(out, head, size);
	buffer_append(out, rest, rest_size);
}

static void append_if_wanted(struct copier *copier, const uint8_t *bytes,
			     const struct event_head *head)
{
	struct jfr_cursor fields = { .at = bytes + head->fields, .end = bytes + head->size };
	uint64_t event = head->type - jfr_event_type_id(0), duration = 0;
	uint64_t time = jfr_cursor_number(&fields);

	/* The metadata, and the events of a newer release, are kept. */
	if (event >= JFR_EVENT_COUNT || fields.failed) {
		buffer_append(&copier->segment, bytes, head->size);
		return;
	}
	if (describes_chunk(event)) {
		append_retimed(&copier->segment, head->type, copier->from_ticks, fields.at,
			       fields.end - fields.at);
		return;
	}
	if (!strcmp(jfr_event_table[event].fields[1].name, "duration"))
		duration = jfr_cursor_number(&fields);
	if ((int64_t)(time + duration - copier->from_ticks) >= 0)
		buffer_append(&copier->segment, bytes, head->size);
}

static void append_events(struct copier *copier, size_t size)
{
	const uint8_t *bytes = copier->source.window.data;
	struct event_head head;

	if (!copier->from_ticks) {
		buffer_append(&copier->segment, bytes, size);
		return;
	}
	for (size_t at = 0; at < size && get_event_head(bytes + at, size - at, &head);
	     at += head.size)
		append_if_wanted(copier, bytes + at, &head);
}

static int write_last_header(const struct jfr_copy *copy)
{
	uint8_t bytes[JFR_CHUNK_HEADER_SIZE];

	jfr_chunk_header_encode(&copy->last, bytes);
	return jfr_write_fully(copy->fd, bytes, sizeof(bytes), copy->size - (off_t)copy->last.size);
}

static int end_chunk(struct jfr_copy *copy, const struct jfr_chunk_header *header)
{
	if (!header->checkpoint)
		return 0;
	copy->last = *header;
	copy->duration_ns += header->duration;
	copy->size += (off_t)header->size;
	return write_last_header(copy);
}

static int write_segment(struct copier *copier, struct jfr_chunk_header *header, size_t checkpoint,
			 uint64_t ticks)
{
	const struct buffer *segment = &copier->segment;
	off_t offset = copier->copy->size + (off_t)header->size;

	if (segment->failed)
		return -ENOMEM;
	if ((int64_t)(ticks - header->start_ticks) < 0)
		ticks = header->start_ticks;
	jfr_segment_seal(header, segment->data, checkpoint, segment->size, ticks);
	return jfr_write_fully(copier->copy->fd, segment->data, segment->size, offset);
}

/* The window begins with the metadata of the chunk that follows the gap. */
static int bridge_gap(struct copier *copier)
{
	const struct buffer *window = &copier->source.window;
	struct jfr_chunk_header header = copier->header;
	struct event_head metadata;

	copier->copy->after_gap = false;
	if (!copier->copy->size || !get_event_head(window->data, window->size, &metadata))
		return 0;
	jfr_separator_segment(&copier->segment, window->data, metadata.size);
	return write_segment(copier, &header, metadata.size, header.start_ticks) ?:
		       end_chunk(copier->copy, &header);
}

static int copy_segment(struct copier *copier, size_t checkpoint, size_t size, uint64_t ticks)
{
	struct buffer *segment = &copier->segment;
	size_t new_checkpoint;

	buffer_clear(segment);
	append_events(copier, checkpoint);
	new_checkpoint = segment->size;
	buffer_append(segment, copier->source.window.data + checkpoint, size - checkpoint);
	return write_segment(copier, &copier->header, new_checkpoint, ticks);
}

static bool has_padding_at(struct copy_input *source, size_t offset)
{
	struct event_head head;

	return fill(source, offset + JFR_PADDING_HEAD_SIZE) &&
	       get_event_head(source->window.data + offset, JFR_PADDING_HEAD_SIZE, &head) &&
	       head.type == JFR_PADDING_EVENT;
}

/* The padding of an open chunk, or that of a blank one. */
static bool at_open_end(struct copy_input *source)
{
	return has_padding_at(source, 0) || has_padding_at(source, JFR_CHUNK_HEADER_SIZE);
}

static bool at_header(struct copy_input *source, struct jfr_chunk_header *header)
{
	return fill(source, JFR_CHUNK_HEADER_SIZE) &&
	       jfr_chunk_header_decode(header, source->window.data);
}

static void begin_chunk(struct copier *copier, const struct jfr_chunk_header *original)
{
	uint64_t start = MAX(original->start_epoch_ns, copier->copy->from_epoch_ns);
	uint64_t left_out = start - original->start_epoch_ns;

	copier->header = (struct jfr_chunk_header){
		.size = JFR_CHUNK_HEADER_SIZE,
		.start_epoch_ns = start,
		.start_ticks = original->start_ticks + left_out,
	};
	copier->from_ticks = left_out ? copier->header.start_ticks : 0;
}

static int copy_chunk(struct copier *copier, off_t *intact_bytes)
{
	struct copy_input *source = &copier->source;
	struct jfr_chunk_header next;
	size_t checkpoint, size;
	uint64_t ticks;

	while (!at_header(source, &next) && find_segment(source, &checkpoint, &size, &ticks)) {
		int err = copier->copy->after_gap ? bridge_gap(copier) : 0;

		if (!err)
			err = copy_segment(copier, checkpoint, size, ticks);
		if (err)
			return err;
		consume(source, size);
		*intact_bytes = source->offset;
	}
	return end_chunk(copier->copy, &copier->header);
}

int jfr_copy_chunks(struct jfr_copy *copy, int fd, off_t *intact_bytes)
{
	struct copier copier = {
		.copy = copy,
		.source = { .fd = fd, .window = BUFFER_INIT(MEM_OUTPUT) },
		.segment = BUFFER_INIT(MEM_OUTPUT),
	};
	struct jfr_chunk_header original;
	int err = 0;

	*intact_bytes = 0;
	while (!err && at_header(&copier.source, &original)) {
		consume(&copier.source, JFR_CHUNK_HEADER_SIZE);
		begin_chunk(&copier, &original);
		err = copy_chunk(&copier, intact_bytes);
	}
	copy->ended_open = at_open_end(&copier.source);
	if (!err && copier.source.window.failed)
		err = -ENOMEM;
	buffer_free(&copier.source.window);
	buffer_free(&copier.segment);
	return err;
}

int jfr_copy_mark_unfinished(struct jfr_copy *copy)
{
	uint8_t padding[JFR_PADDING_HEAD_SIZE];
	off_t offset = copy->size;

	if (!copy->size)
		return 0;
	jfr_put_padding(padding, sizeof(padding));
	copy->size += sizeof(padding);
	copy->last.size += sizeof(padding);
	return jfr_write_fully(copy->fd, padding, sizeof(padding), offset) ?:
									     write_last_header(copy);
}

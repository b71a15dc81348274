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
	struct buffer samples_kept;	/* 1 or 0 for each CPU sample of the segment */
	struct jfr_chunk_header header; /* of the output's last chunk */
	/* On the clock of the chunk that is being read. Each counts only if it cuts. */
	uint64_t from_ticks, to_ticks;
	bool cuts_start, cuts_end;
	bool segment_has_events; /* other than those that describe the chunk */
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

static bool is_before(uint64_t ticks, uint64_t other)
{
	return (int64_t)(ticks - other) < 0;
}

static bool describes_chunk(enum jfr_event event)
{
	return event == JFR_MODULE || event == JFR_FUNCTION || event == JFR_RECORDING_INFO ||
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

/* A segment has one such event, after its samples, with a number for each. */
static void append_leaf_offsets(struct copier *copier, uint64_t type, struct jfr_cursor *fields)
{
	const struct buffer *kept = &copier->samples_kept;
	struct buffer offsets = BUFFER_INIT(MEM_OUTPUT);
	uint8_t *out = buffer_reserve(&offsets, (kept->size + 1) * JFR_VARINT_MAX);
	size_t count = 0;

	for (size_t i = 0; i < kept->size; i++)
		count += kept->data[i];
	copier->segment.failed |= !out || kept->failed;
	if (out && count && jfr_cursor_count(fields) == kept->size) {
		out = jfr_put_varint(out, count);
		for (size_t i = 0; i < kept->size; i++) {
			uint64_t offset = jfr_cursor_number(fields);

			if (kept->data[i])
				out = jfr_put_varint(out, offset);
		}
		append_retimed(&copier->segment, type, copier->header.start_ticks, offsets.data,
			       out - offsets.data);
	}
	buffer_free(&offsets);
}

static void append_if_wanted(struct copier *copier, const uint8_t *bytes,
			     const struct event_head *head)
{
	struct jfr_cursor fields = { .at = bytes + head->fields, .end = bytes + head->size };
	uint64_t event = head->type - jfr_event_type_id(0), duration = 0;
	uint64_t time = jfr_cursor_number(&fields);
	uint8_t is_wanted;

	/* The metadata, and the events of a newer release, are kept. */
	if (event >= JFR_EVENT_COUNT || fields.failed) {
		buffer_append(&copier->segment, bytes, head->size);
		return;
	}
	if (event == JFR_LEAF_OFFSETS) {
		append_leaf_offsets(copier, head->type, &fields);
		return;
	}
	if (describes_chunk(event)) {
		append_retimed(&copier->segment, head->type, copier->header.start_ticks, fields.at,
			       fields.end - fields.at);
		return;
	}
	if (!strcmp(jfr_event_table[event].fields[1].name, "duration"))
		duration = jfr_cursor_number(&fields);
	is_wanted = !(copier->cuts_start && is_before(time + duration, copier->from_ticks)) &&
		    !(copier->cuts_end && !is_before(time, copier->to_ticks));
	if (event == JFR_EXECUTION_SAMPLE)
		buffer_append(&copier->samples_kept, &is_wanted, 1);
	if (!is_wanted)
		return;
	buffer_append(&copier->segment, bytes, head->size);
	copier->segment_has_events = true;
}

static void append_events(struct copier *copier, size_t size)
{
	const uint8_t *bytes = copier->source.window.data;
	struct event_head head;

	copier->segment_has_events = false;
	buffer_clear(&copier->samples_kept);
	if (!copier->cuts_start && !copier->cuts_end) {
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
	if (copier->cuts_end && is_before(copier->to_ticks, ticks))
		ticks = copier->to_ticks;
	if (is_before(ticks, header->start_ticks))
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

/* A chunk from after the wanted time can hold waits that began within it. It gets no length. */
static void begin_chunk(struct copier *copier, const struct jfr_chunk_header *original)
{
	const struct jfr_copy *copy = copier->copy;
	uint64_t origin_ns = original->start_epoch_ns - original->start_ticks;
	uint64_t start_ns = MIN(MAX(original->start_epoch_ns, copy->from_epoch_ns),
				copy->to_epoch_ns ?: UINT64_MAX);

	copier->header = (struct jfr_chunk_header){
		.size = JFR_CHUNK_HEADER_SIZE,
		.start_epoch_ns = start_ns,
		.start_ticks = start_ns - origin_ns,
	};
	copier->from_ticks = copy->from_epoch_ns - origin_ns;
	copier->to_ticks = copy->to_epoch_ns - origin_ns;
	copier->cuts_start = copy->from_epoch_ns > original->start_epoch_ns;
	copier->cuts_end = copy->to_epoch_ns;
}

static bool is_outside(const struct copier *copier, uint64_t start_ticks, uint64_t end_ticks)
{
	return (copier->cuts_start && !is_before(copier->from_ticks, end_ticks)) ||
	       (copier->cuts_end && !is_before(start_ticks, copier->to_ticks));
}

/*
 * Ends the output's chunk with the last flush that is of any use. The flushes before that one
 * stay even if they are not, since its events may use their constants.
 */
static int copy_chunk(struct copier *copier, uint64_t start_ticks, off_t *intact_bytes)
{
	struct copy_input *source = &copier->source;
	struct jfr_copy *copy = copier->copy, before = *copy;
	struct jfr_chunk_header next, useful = { 0 };
	size_t checkpoint, size;
	uint64_t ticks;

	while (!at_header(source, &next) && find_segment(source, &checkpoint, &size, &ticks)) {
		int err = copy->after_gap ? bridge_gap(copier) : 0;

		if (!err)
			err = copy_segment(copier, checkpoint, size, ticks);
		if (err)
			return err;
		if (copier->segment_has_events || !is_outside(copier, start_ticks, ticks))
			useful = copier->header;
		copy->ended_outside = is_outside(copier, ticks, ticks);
		start_ticks = ticks;
		consume(source, size);
		*intact_bytes = source->offset;
	}
	if (useful.size == copier->header.size || !copier->header.checkpoint)
		return end_chunk(copy, &copier->header);
	if (!useful.checkpoint)
		*copy = before;
	copy->after_gap = copy->ended_outside = true;
	return end_chunk(copy, &useful);
}

int jfr_copy_chunks(struct jfr_copy *copy, int fd, off_t *intact_bytes)
{
	struct copier copier = {
		.copy = copy,
		.source = { .fd = fd, .window = BUFFER_INIT(MEM_OUTPUT) },
		.segment = BUFFER_INIT(MEM_OUTPUT),
		.samples_kept = BUFFER_INIT(MEM_OUTPUT),
	};
	struct jfr_chunk_header original;
	int err = 0;

	*intact_bytes = 0;
	copy->ended_outside = false;
	while (!err && at_header(&copier.source, &original)) {
		consume(&copier.source, JFR_CHUNK_HEADER_SIZE);
		begin_chunk(&copier, &original);
		err = copy_chunk(&copier, original.start_ticks, intact_bytes);
	}
	copy->ended_open = at_open_end(&copier.source);
	if (!err && copier.source.window.failed)
		err = -ENOMEM;
	buffer_free(&copier.source.window);
	buffer_free(&copier.segment);
	buffer_free(&copier.samples_kept);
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

// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the chunks in a file, and the next good one after damage. */
#include <string.h>

#include "base/macros.h"
#include "jfr/read/parser_internal.h"

#define MAGIC 0x464c5200 /* "FLR\0" */
#define MAJOR_VERSION 2

static const char cut_short[] = "the chunk is cut short";

struct jfr_parser *jfr_parser_new(int fd, uint64_t size)
{
	struct jfr_parser *parser = mem_calloc(MEM_REPORT, 1, sizeof(*parser));

	if (!parser)
		return NULL;
	parser->fd = fd;
	parser->file_size = size;
	parser->window = BUFFER_INIT(MEM_REPORT);
	parser->pool_bytes = BUFFER_INIT(MEM_REPORT);
	return parser;
}

void jfr_parser_free(struct jfr_parser *parser)
{
	if (!parser)
		return;
	jfr_parser_unload(parser);
	buffer_free(&parser->window);
	buffer_free(&parser->pool_bytes);
	array_free(&parser->entries, MEM_REPORT);
	array_free(&parser->omitted, MEM_REPORT);
	mem_free(MEM_REPORT, parser);
}

void jfr_parser_on_read(struct jfr_parser *parser, void (*callback)(void *context, uint64_t bytes),
			void *context)
{
	parser->on_read = callback;
	parser->on_read_context = context;
}

void jfr_parser_require(struct jfr_parser *parser, const char *type_name)
{
	parser->required_type = type_name;
}

uint64_t jfr_parser_start_ticks(const struct jfr_parser *parser)
{
	return parser->start_ticks;
}

static int64_t tick_origin(const struct jfr_parser *parser, uint64_t ticks_per_second)
{
	__uint128_t elapsed = (__uint128_t)parser->start_ticks * NSEC_PER_SEC / ticks_per_second;

	return (uint64_t)parser->chunk.start_ns - (uint64_t)elapsed;
}

/* Returns what is wrong with the header, or NULL. */
static const char *decode_header(struct jfr_parser *parser, struct jfr_cursor *header)
{
	struct jfr_parsed_chunk *chunk = &parser->chunk;
	uint64_t start, duration, ticks_per_second;

	if (jfr_cursor_big_endian(header, 4) != MAGIC)
		return "no chunk starts there";
	if (jfr_cursor_big_endian(header, 4) >> 16 != MAJOR_VERSION && !header->failed)
		return "the chunk is not in JFR format 2, which JDK 11 and later write";
	chunk->size = jfr_cursor_big_endian(header, 8);
	jfr_cursor_big_endian(header, 8); /* the last checkpoint; loading meets them all */
	parser->metadata_offset = jfr_cursor_big_endian(header, 8);
	start = jfr_cursor_big_endian(header, 8);
	duration = jfr_cursor_big_endian(header, 8);
	parser->start_ticks = jfr_cursor_big_endian(header, 8);
	ticks_per_second = jfr_cursor_big_endian(header, 8);
	chunk->unfinished = jfr_cursor_big_endian(header, 4) >> 24;

	if (header->failed)
		return "the chunk's header is cut short";
	if (!parser->metadata_offset)
		return "the chunk was never flushed";
	if (parser->metadata_offset < JFR_CHUNK_HEADER_SIZE ||
	    parser->metadata_offset >= chunk->size || start > JFR_PARSER_MAX_NS ||
	    duration > JFR_PARSER_MAX_NS - start || !ticks_per_second)
		return "the chunk's header is damaged";
	chunk->start_ns = start;
	chunk->duration_ns = duration;
	chunk->tick_origin_ns = tick_origin(parser, ticks_per_second);
	parser->ns_per_tick = (double)NSEC_PER_SEC / ticks_per_second;
	return chunk->size > parser->file_size - chunk->offset ? cut_short : NULL;
}

/* Moves @offset to the next place where a chunk seems to start, or to the end of the file. */
static int find_signature(struct jfr_parser *parser, uint64_t *offset)
{
	static const uint8_t signature[] = { 'F', 'L', 'R', 0, 0, MAJOR_VERSION };

	while (parser->file_size - *offset >= JFR_CHUNK_HEADER_SIZE) {
		size_t size = MIN(JFR_PARSER_WINDOW_BYTES, parser->file_size - *offset);
		struct jfr_cursor bytes;
		const uint8_t *found;
		int err = jfr_parser_fetch(parser, *offset, size, &bytes);

		if (err)
			return err;
		found = memmem(bytes.at, size, signature, sizeof(signature));
		if (found) {
			*offset += found - bytes.at;
			return 0;
		}
		*offset += size - (sizeof(signature) - 1);
	}
	*offset = parser->file_size;
	return 0;
}

/* A damaged chunk's size cannot be trusted: a cut file may have had another one appended. */
static int pass_over_damage(struct jfr_parser *parser)
{
	uint64_t next = parser->chunk.offset + 1;
	int err = 0;

	jfr_parser_unload(parser);
	if (++parser->damaged_chunks < JFR_PARSER_MAX_DAMAGED_CHUNKS) {
		err = find_signature(parser, &next);
	} else {
		parser->chunk.damage = "too many chunks are damaged";
		next = parser->file_size;
	}
	parser->chunk.size = next - parser->chunk.offset;
	return err;
}

/* A power loss leaves the last flushes of a chunk torn, and its header ahead of them or behind. */
static int read_chunk(struct jfr_parser *parser, bool load)
{
	struct jfr_parsed_chunk *chunk = &parser->chunk;
	int err = !chunk->damage && load ? jfr_parser_load(parser) : 0;

	if (err || !chunk->damage || parser->metadata_offset != JFR_CHUNK_HEADER_SIZE)
		return err;
	err = jfr_parser_salvage(parser);
	if (!err && !chunk->damage && load)
		err = jfr_parser_load(parser);
	chunk->breaks_off = true;
	return err;
}

static int advance(struct jfr_parser *parser, struct jfr_parsed_chunk *chunk, bool load)
{
	const char *expected_damage = parser->damage_ahead;
	uint64_t offset = parser->next_offset;
	struct jfr_cursor header;
	int err;

	jfr_parser_unload(parser);
	parser->chunk = (struct jfr_parsed_chunk){ .offset = offset };
	if (offset >= parser->file_size)
		return 0;
	err = jfr_parser_fetch(parser, offset,
			       MIN(JFR_CHUNK_HEADER_SIZE, parser->file_size - offset), &header);
	if (err)
		return err;
	parser->chunk.damage = decode_header(parser, &header);
	parser->damage_ahead = NULL;
	if (!parser->chunk.damage || parser->chunk.damage == cut_short)
		err = read_chunk(parser, load);
	else if (expected_damage)
		parser->chunk.damage = expected_damage;
	if (!err && parser->chunk.damage)
		err = pass_over_damage(parser);
	if (err)
		return err;
	parser->next_offset += parser->chunk.size;
	*chunk = parser->chunk;
	return 1;
}

int jfr_parser_next_chunk(struct jfr_parser *parser, struct jfr_parsed_chunk *chunk)
{
	return advance(parser, chunk, true);
}

int jfr_parser_skim_chunk(struct jfr_parser *parser, struct jfr_parsed_chunk *chunk)
{
	return advance(parser, chunk, false);
}

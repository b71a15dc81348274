/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parser's files share. */
#ifndef JFRPROF_JFR_READ_PARSER_INTERNAL_H
#define JFRPROF_JFR_READ_PARSER_INTERNAL_H

#include "base/buffer.h"
#include "base/intern.h"
#include "base/map.h"
#include "jfr/chunk.h"
#include "jfr/cursor.h"
#include "jfr/read/parser.h"

#define JFR_PARSER_MAX_NS ((INT64_C(1) << 62) - 1)
#define JFR_PARSER_WINDOW_BYTES (256u << 10)

enum jfr_layout {
	JFR_LAYOUT_FIELDS,
	JFR_LAYOUT_BYTE,
	JFR_LAYOUT_SHORT,
	JFR_LAYOUT_INT,
	JFR_LAYOUT_LONG,
	JFR_LAYOUT_FLOAT,
	JFR_LAYOUT_DOUBLE,
	JFR_LAYOUT_STRING,
};

struct jfr_declared_field {
	const char *name;
	uint64_t type_id;
	struct jfr_declared_type *type;
	uint32_t ns_per_unit; /* of a timestamp or time span; 0 for ticks */
	bool in_pool;
	bool is_array;
};

struct jfr_declared_type {
	const char *name;
	uint64_t id;
	enum jfr_layout layout;
	const struct jfr_declared_field *fields;
	uint32_t field_count;
	struct map pool; /* key -> index in jfr_parser.entries */
	uint64_t event_count;
	uint64_t passed; /* events, in the current walk */
	const struct jfr_subscription *subscription;
	bool was_subscribed;
};

struct jfr_schema {
	struct intern strings; /* the names point into it */
	ARRAY(struct jfr_declared_type) types;
	ARRAY(struct jfr_declared_field) fields;
	struct map types_by_id;
};

struct jfr_pool_entry {
	uint32_t offset; /* in jfr_parser.pool_bytes */
	uint32_t memo;
};

struct jfr_parser {
	int fd;
	uint64_t file_size;
	uint64_t next_offset;
	unsigned int damaged_chunks;
	const char *required_type; /* or NULL */
	const char *damage_ahead;  /* of the chunk whose intact start has just been read */
	struct buffer window;	   /* the file's bytes from @window_offset on */
	uint64_t window_offset;
	void (*on_read)(void *context, uint64_t bytes);
	void *on_read_context;

	struct jfr_parsed_chunk chunk;
	uint64_t metadata_offset;
	uint64_t start_ticks;
	bool saw_slack; /* an event was longer than its fields */
	double ns_per_tick;
	struct jfr_schema schema;
	struct buffer pool_bytes;
	ARRAY(struct jfr_pool_entry) entries;
	ARRAY(bool) omitted; /* by the events' order; empty if none is */
	/* Bytes that lookups may still step over. Many events can name one huge pool entry. */
	int64_t lookup_budget;
};

/* Steps over one value of @type. */
void jfr_cursor_skip(struct jfr_cursor *cursor, const struct jfr_declared_type *type);

/* Reads a string into @text, cut to @size with its NUL. One from a pool reads as "". */
void jfr_cursor_string(struct jfr_cursor *cursor, char *text, size_t size);

/* Fills an empty @schema from a metadata event's body. Returns 0, -EBADMSG or -ENOMEM. */
int jfr_schema_read(struct jfr_schema *schema, struct jfr_cursor *cursor);
void jfr_schema_free(struct jfr_schema *schema);
struct jfr_declared_type *jfr_schema_find(const struct jfr_schema *schema, const char *name);

/* Makes @cursor span @size bytes of the file. Returns 0, -EBADMSG past its end, or -errno. */
int jfr_parser_fetch(struct jfr_parser *parser, uint64_t offset, size_t size,
		     struct jfr_cursor *cursor);

/* Reads the metadata and pools of @parser->chunk and checks its events, or sets its damage. */
int jfr_parser_load(struct jfr_parser *parser);
/* Shortens a damaged chunk of ours to its flushes that pass their checksums, if it has any. */
int jfr_parser_salvage(struct jfr_parser *parser);
void jfr_parser_unload(struct jfr_parser *parser);

#endif

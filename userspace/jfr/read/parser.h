/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads any JFR file, ours or a JDK's, one chunk at a time. Types and fields are found by name in
 * each chunk's own metadata. Memory holds one chunk's metadata and constant pools; events are
 * streamed. The file is untrusted, and a chunk is checked whole before any of it is handed out.
 */
#ifndef JFRPROF_JFR_READ_PARSER_H
#define JFRPROF_JFR_READ_PARSER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A chunk past one of these limits counts as damaged. docs/limits.md states them. */
#define JFR_PARSER_MAX_METADATA_MIB 4
#define JFR_PARSER_MAX_EVENT_MIB 16
#define JFR_PARSER_MAX_POOL_MIB 512
#define JFR_PARSER_MAX_POOL_ENTRIES 8388608
#define JFR_PARSER_MAX_NESTING 16
/* After this many damaged chunks the rest of the file is given up. */
#define JFR_PARSER_MAX_DAMAGED_CHUNKS 64

struct jfr_parser;
struct jfr_declared_type;
struct jfr_declared_field;

struct jfr_parsed_chunk {
	uint64_t offset; /* in the file */
	uint64_t size;
	int64_t start_ns; /* since the epoch */
	int64_t duration_ns;
	int64_t tick_origin_ns;	    /* the time of tick 0 */
	bool unfinished;	    /* a JDK's: its writer never closed it */
	bool breaks_off;	    /* ours: it is open, or only its first flushes are intact */
	uint64_t undeclared_events; /* skipped, since its metadata lacks their type */
	const char *damage;	    /* why these bytes were passed over; NULL for a good chunk */
};

/*
 * An event or a value inside one. An item that the file lacks is absent: it reads as 0, "" or an
 * empty array, and so do its fields. Items are valid until the parser moves to another event.
 */
struct jfr_item {
	struct jfr_parser *parser;
	const struct jfr_declared_type *type; /* NULL if absent */
	const struct jfr_declared_field *field;
	const uint8_t *at, *end;
	/* For an entry of a constant pool, a number that is the caller's: 0 in each new chunk. */
	uint32_t *memo;
	bool is_array;
};

struct jfr_item_array {
	struct jfr_item next;
	uint64_t left;
};

/* Reads the @size bytes of @fd with pread(), and never closes it. NULL when out of memory. */
struct jfr_parser *jfr_parser_new(int fd, uint64_t size);
void jfr_parser_free(struct jfr_parser *parser);

/*
 * Moves to the next chunk, or over the next stretch of damage. Returns 1, 0 at the end of the
 * file, or -errno. jfr_parser_skim_chunk() checks the header alone and gives no events.
 */
int jfr_parser_next_chunk(struct jfr_parser *parser, struct jfr_parsed_chunk *chunk);
int jfr_parser_skim_chunk(struct jfr_parser *parser, struct jfr_parsed_chunk *chunk);

/* From now on, a chunk that does not declare this type is taken to be empty, which saves time. */
void jfr_parser_require(struct jfr_parser *parser, const char *type_name);

bool jfr_parser_declares(const struct jfr_parser *parser, const char *type_name);

/* How many events of this type the chunk holds. */
uint64_t jfr_parser_count(const struct jfr_parser *parser, const char *type_name);

/* The name of the chunk's type @id, or "". */
const char *jfr_parser_type_name(const struct jfr_parser *parser, uint64_t id);

/* The id of the chunk's type of this name, or 0. */
uint64_t jfr_parser_type_id(const struct jfr_parser *parser, const char *type_name);

uint64_t jfr_parser_start_ticks(const struct jfr_parser *parser);

/* The chunk's whole metadata event, valid until the parser reads on. Returns 0 or -errno. */
int jfr_parser_metadata(struct jfr_parser *parser, const uint8_t **bytes, size_t *size);

struct jfr_subscription {
	const char *type_name;
	/* Returns 0 to go on; anything else ends the walk and is returned. */
	int (*handle)(void *context, const struct jfr_item *event);
};

/*
 * Hands the chunk's events of the subscribed types to their handlers, in file order. May be
 * called more than once. Fails with -E2BIG for a chunk that is built to take unbounded time.
 */
int jfr_parser_walk(struct jfr_parser *parser, const struct jfr_subscription *subscriptions,
		    size_t count, void *context);

/* The same for the events of every declared type. An event's item spans its fields exactly. */
int jfr_parser_walk_all(struct jfr_parser *parser,
			int (*handle)(void *context, const struct jfr_item *event), void *context);

/* During a walk: how many events of this type lie before the current one. */
uint64_t jfr_parser_passed(const struct jfr_parser *parser, const char *type_name);
/* The same for the type of the current @event. */
uint64_t jfr_item_ordinal(const struct jfr_item *event);

/* Hands over the constants of one type, or for NULL those of each type in turn, in any order. */
int jfr_parser_walk_constants(struct jfr_parser *parser, const char *type_name,
			      int (*handle)(void *context, uint64_t key,
					    const struct jfr_item *constant),
			      void *context);

/*
 * Gives @is_repeat a hash of each event of the chunk, in which its constants count by their keys.
 * Later walks pass over those for which it returns 1. Returns 0, or the -errno of either.
 */
int jfr_parser_omit(struct jfr_parser *parser, int (*is_repeat)(void *context, uint64_t hash),
		    void *context);

/* Tells @note of each type that has events in the chunk, and to which no walk has subscribed. */
void jfr_parser_list_unread(const struct jfr_parser *parser,
			    void (*note)(void *context, const char *type_name, uint64_t events,
					 bool has_stack),
			    void *context);

/* @callback hears of each read from the file, for showing progress. */
void jfr_parser_on_read(struct jfr_parser *parser, void (*callback)(void *context, uint64_t bytes),
			void *context);

/* The field @name of @object, with a reference to a constant pool followed. */
struct jfr_item jfr_item_field(const struct jfr_item *object, const char *name);

/* The key that the field @name holds, without following it; or 0. */
uint64_t jfr_item_key(const struct jfr_item *object, const char *name);

const char *jfr_item_type_name(const struct jfr_item *item);

/* Of an item that is present: its type's id, and the bytes that it takes. */
uint64_t jfr_item_type_id(const struct jfr_item *item);
size_t jfr_item_size(const struct jfr_item *item);

static inline bool jfr_item_present(const struct jfr_item *item)
{
	return item->type;
}

/* A field of any integer or boolean type. */
int64_t jfr_item_integer(const struct jfr_item *object, const char *name);
/* The same for an element of an array. */
int64_t jfr_item_value(const struct jfr_item *item);

/*
 * A timestamp in ns since the epoch, and a time span in ns, whatever the field's unit. Both lie
 * in 0..2^62 - 1, so adding or subtracting two of them cannot overflow.
 */
int64_t jfr_item_time(const struct jfr_item *object, const char *name);
int64_t jfr_item_span(const struct jfr_item *object, const char *name);

/*
 * Copies a string field, or a wrapper of one such as a Symbol, into @text as UTF-8 that may be
 * invalid. It is cut to fit @size, at least 1, with its NUL. Returns @text.
 */
char *jfr_item_string(const struct jfr_item *object, const char *name, char *text, size_t size);

struct jfr_item_array jfr_item_array(const struct jfr_item *object, const char *name);
bool jfr_item_array_next(struct jfr_item_array *array, struct jfr_item *element);

#endif

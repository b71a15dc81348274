// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks one chunk, indexes its constant pools and walks its events. */
#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/read/parser_internal.h"

#define MAX_FRAMING_BYTES 18 /* a size and a type id */

/* Real files need about 10 bytes of lookups for each of their own. */
#define LOOKUP_BYTES_PER_BYTE 256
#define LOOKUP_BYTES_FREE (16 << 20)

struct limit {
	size_t value;
	const char *damage;
};

#define DIGITS(number) #number
#define EXCEEDING(what, limit, unit) what " the limit of " DIGITS(limit) " " unit
#define LIMIT_IN_MIB(what, limit)                                    \
	{                                                            \
		(size_t)(limit) << 20, EXCEEDING(what, limit, "MiB") \
	}

static const struct limit metadata_bytes =
	LIMIT_IN_MIB("the chunk's metadata exceeds", JFR_PARSER_MAX_METADATA_MIB);
static const struct limit event_bytes = LIMIT_IN_MIB("an event exceeds", JFR_PARSER_MAX_EVENT_MIB);
static const struct limit pool_bytes =
	LIMIT_IN_MIB("the chunk's constants exceed", JFR_PARSER_MAX_POOL_MIB);
static const struct limit pool_entries = { JFR_PARSER_MAX_POOL_ENTRIES,
					   EXCEEDING("the chunk's constants exceed",
						     JFR_PARSER_MAX_POOL_ENTRIES, "entries") };

/* Where an event lies in the file. */
struct extent {
	uint64_t type_id;
	uint64_t body;
	uint64_t end;
};

static uint64_t chunk_end(const struct jfr_parser *parser)
{
	return parser->chunk.offset + parser->chunk.size;
}

/* Marks the chunk as damaged if so. */
static bool exceeds(struct jfr_parser *parser, uint64_t value, const struct limit *limit)
{
	if (value <= limit->value)
		return false;
	parser->chunk.damage = limit->damage;
	return true;
}

static int refuse_body(struct jfr_parser *parser, const struct jfr_cursor *body)
{
	if (body->too_deep)
		parser->chunk.damage =
			EXCEEDING("the chunk's nesting exceeds", JFR_PARSER_MAX_NESTING, "levels");
	return -EBADMSG;
}

static bool is_padding(const struct jfr_parser *parser, const struct extent *event)
{
	return event->type_id == JFR_PADDING_EVENT &&
	       !map_find(&parser->schema.types_by_id, event->type_id);
}

static int locate_event(struct jfr_parser *parser, uint64_t offset, struct extent *event)
{
	uint64_t room = chunk_end(parser) - offset, size;
	struct jfr_cursor cursor;
	const uint8_t *start;
	int err = jfr_parser_fetch(parser, offset, MIN(MAX_FRAMING_BYTES, room), &cursor);

	if (err)
		return err;
	start = cursor.at;
	size = jfr_cursor_number(&cursor);
	event->type_id = jfr_cursor_number(&cursor);
	event->body = offset + (cursor.at - start);
	if (is_padding(parser, event))
		size = MIN(size, room); /* its writer may have died while stretching it */
	event->end = offset + size;
	return cursor.failed || size > room || event->end < event->body ? -EBADMSG : 0;
}

static int fetch_body(struct jfr_parser *parser, const struct extent *event,
		      const struct limit *limit, struct jfr_cursor *body)
{
	if (exceeds(parser, event->end - event->body, limit))
		return -EBADMSG;
	return jfr_parser_fetch(parser, event->body, event->end - event->body, body);
}

static int load_metadata(struct jfr_parser *parser)
{
	struct jfr_cursor body;
	struct extent event;
	int err = locate_event(parser, parser->chunk.offset + parser->metadata_offset, &event);

	if (err)
		return err;
	if (event.type_id != JFR_METADATA_EVENT)
		return -EBADMSG;
	err = fetch_body(parser, &event, &metadata_bytes, &body);
	if (err)
		return err;
	err = jfr_schema_read(&parser->schema, &body);
	return err == -EBADMSG ? refuse_body(parser, &body) : err;
}

/* Like the JDK, keeps the first definition of a key. */
static int add_entry(struct jfr_parser *parser, struct jfr_declared_type *type, uint64_t key,
		     const uint8_t *value, size_t size)
{
	struct jfr_pool_entry *entry;
	struct map_slot *slot;

	if (map_find(&type->pool, key))
		return 0;
	if (exceeds(parser, parser->entries.count + 1, &pool_entries) ||
	    exceeds(parser, parser->pool_bytes.size + size, &pool_bytes))
		return -EBADMSG;
	entry = array_push(&parser->entries, MEM_REPORT);
	slot = entry ? map_insert(&type->pool, key) : NULL;
	if (!slot)
		return -ENOMEM;
	slot->value = parser->entries.count - 1;
	entry->offset = parser->pool_bytes.size;
	return buffer_append(&parser->pool_bytes, value, size);
}

static int load_pool(struct jfr_parser *parser, struct jfr_cursor *body)
{
	struct jfr_declared_type *type =
		map_get(&parser->schema.types_by_id, jfr_cursor_number(body));
	int err = type ? 0 : -EBADMSG;

	for (uint64_t left = jfr_cursor_count(body); left && !err; left--) {
		uint64_t key = jfr_cursor_number(body);
		const uint8_t *value = body->at;

		jfr_cursor_skip(body, type);
		err = body->failed ? refuse_body(parser, body) :
				     add_entry(parser, type, key, value, body->at - value);
	}
	return err;
}

static int load_checkpoint(struct jfr_parser *parser, const struct extent *event)
{
	struct jfr_cursor body;
	int err = fetch_body(parser, event, &pool_bytes, &body);

	if (err)
		return err;
	jfr_cursor_number(&body); /* time */
	jfr_cursor_number(&body); /* duration */
	jfr_cursor_number(&body); /* distance to the previous checkpoint */
	jfr_cursor_byte(&body);	  /* flags */
	for (uint64_t left = jfr_cursor_count(&body); left && !err; left--)
		err = load_pool(parser, &body);
	if (!err && (body.failed || body.at != body.end))
		return -EBADMSG;
	return err;
}

static int check_event(struct jfr_parser *parser, const struct extent *event)
{
	struct jfr_declared_type *type = map_get(&parser->schema.types_by_id, event->type_id);
	struct jfr_cursor body;
	int err;

	if (!type) {
		parser->chunk.undeclared_events++;
		return 0;
	}
	err = fetch_body(parser, event, &event_bytes, &body);
	if (err)
		return err;
	jfr_cursor_skip(&body, type);
	type->event_count++;
	parser->saw_slack |= body.at != body.end;
	return body.failed ? refuse_body(parser, &body) : 0;
}

static int load_events(struct jfr_parser *parser)
{
	struct extent event = { .end = parser->chunk.offset + JFR_CHUNK_HEADER_SIZE };
	int err = 0;

	while (!err && event.end < chunk_end(parser)) {
		err = locate_event(parser, event.end, &event);
		parser->chunk.breaks_off = !err && is_padding(parser, &event);
		if (err || event.type_id == JFR_METADATA_EVENT || parser->chunk.breaks_off)
			continue;
		err = event.type_id == JFR_CHECKPOINT_EVENT ? load_checkpoint(parser, &event) :
							      check_event(parser, &event);
	}
	/* The JDK accepts either. Together they are what stray bytes look like: there is no checksum. */
	if (!err && parser->saw_slack && parser->chunk.undeclared_events)
		return -EBADMSG;
	return err;
}

int jfr_parser_load(struct jfr_parser *parser)
{
	const char *damage = "the chunk's metadata is damaged";
	int err = load_metadata(parser);

	if (!err &&
	    (!parser->required_type || jfr_parser_declares(parser, parser->required_type))) {
		damage = "the chunk's events are damaged";
		err = load_events(parser);
	}
	if (err != -EBADMSG)
		return err;
	if (!parser->chunk.damage)
		parser->chunk.damage = damage;
	return 0;
}

/* Returns 0 if a whole segment starts at @start, -EBADMSG if none does, or -errno. */
static int check_segment(struct jfr_parser *parser, uint64_t start, uint64_t *end, uint64_t *ticks)
{
	struct extent event = { .end = start };
	struct jfr_cursor segment;
	uint64_t checkpoint;
	int err;

	do {
		checkpoint = event.end - start;
		err = locate_event(parser, event.end, &event);
		if (!err && event.end - start > JFR_MAX_SEGMENT_BYTES)
			err = -EBADMSG;
	} while (!err && event.type_id != JFR_CHECKPOINT_EVENT);
	if (!err)
		err = jfr_parser_fetch(parser, start, event.end - start, &segment);
	if (!err && !jfr_segment_check(segment.at, checkpoint, event.end - start, ticks))
		err = -EBADMSG;
	if (!err)
		*end = event.end;
	return err;
}

int jfr_parser_salvage(struct jfr_parser *parser)
{
	struct jfr_parsed_chunk *chunk = &parser->chunk;
	uint64_t start = chunk->offset + JFR_CHUNK_HEADER_SIZE, end = start, ticks = 0;
	uint64_t stated_size = chunk->size;
	int err = 0;

	jfr_parser_unload(parser);
	chunk->size = parser->file_size - chunk->offset;
	while (!err)
		err = check_segment(parser, end, &end, &ticks);
	if (err != -EBADMSG)
		return err;
	if (end == start || end - chunk->offset == stated_size)
		return 0;
	parser->damage_ahead = chunk->damage;
	chunk->damage = NULL;
	chunk->undeclared_events = 0;
	chunk->size = end - chunk->offset;
	chunk->duration_ns =
		MIN(ticks - parser->start_ticks, (uint64_t)(JFR_PARSER_MAX_NS - chunk->start_ns));
	return 0;
}

void jfr_parser_unload(struct jfr_parser *parser)
{
	jfr_schema_free(&parser->schema);
	buffer_clear(&parser->pool_bytes);
	parser->entries.count = parser->omitted.count = 0;
	parser->saw_slack = false;
}

bool jfr_parser_declares(const struct jfr_parser *parser, const char *type_name)
{
	return jfr_schema_find(&parser->schema, type_name);
}

uint64_t jfr_parser_count(const struct jfr_parser *parser, const char *type_name)
{
	const struct jfr_declared_type *type = jfr_schema_find(&parser->schema, type_name);

	return type ? type->event_count : 0;
}

const char *jfr_parser_type_name(const struct jfr_parser *parser, uint64_t id)
{
	const struct jfr_declared_type *type = map_get(&parser->schema.types_by_id, id);

	return type ? type->name : "";
}

uint64_t jfr_parser_type_id(const struct jfr_parser *parser, const char *type_name)
{
	const struct jfr_declared_type *type = jfr_schema_find(&parser->schema, type_name);

	return type ? type->id : 0;
}

uint64_t jfr_parser_passed(const struct jfr_parser *parser, const char *type_name)
{
	const struct jfr_declared_type *type = jfr_schema_find(&parser->schema, type_name);

	return type ? type->passed : 0;
}

int jfr_parser_metadata(struct jfr_parser *parser, const uint8_t **bytes, size_t *size)
{
	uint64_t offset = parser->chunk.offset + parser->metadata_offset;
	struct jfr_cursor whole = { 0 };
	struct extent event;
	int err = locate_event(parser, offset, &event) ?:
			  jfr_parser_fetch(parser, offset, event.end - offset, &whole);

	*bytes = whole.at;
	*size = whole.end - whole.at;
	return err;
}

/* Returns how many events the subscriptions cover. */
static uint64_t subscribe(struct jfr_schema *schema, const struct jfr_subscription *subscriptions,
			  size_t count)
{
	uint64_t events = 0;

	for (size_t i = 0; i < schema->types.count; i++)
		schema->types.items[i].subscription = NULL;
	for (size_t i = 0; i < count; i++) {
		struct jfr_declared_type *type =
			jfr_schema_find(schema, subscriptions[i].type_name);

		if (type) {
			type->subscription = &subscriptions[i];
			type->was_subscribed = true;
			events += type->event_count;
		}
	}
	return events;
}

static int deliver(struct jfr_parser *parser, const struct jfr_declared_type *type,
		   const struct extent *event, void *context)
{
	struct jfr_item item = { .parser = parser, .type = type };
	struct jfr_cursor body;
	int err = fetch_body(parser, event, &event_bytes, &body);

	if (err)
		return err;
	item.at = body.at;
	item.end = body.end;
	err = type->subscription->handle(context, &item);
	return parser->lookup_budget < 0 ? -E2BIG : err;
}

static void renew_budget(struct jfr_parser *parser)
{
	parser->lookup_budget = LOOKUP_BYTES_FREE + parser->chunk.size * LOOKUP_BYTES_PER_BYTE;
}

/* @left is how many events have a subscription. */
static int walk(struct jfr_parser *parser, uint64_t left, void *context)
{
	struct extent event = { .end = parser->chunk.offset + JFR_CHUNK_HEADER_SIZE };
	int err = 0;

	renew_budget(parser);
	for (size_t i = 0; i < parser->schema.types.count; i++)
		parser->schema.types.items[i].passed = 0;
	for (size_t order = 0; !err && left && event.end < chunk_end(parser); order++) {
		struct jfr_declared_type *type;

		err = locate_event(parser, event.end, &event);
		if (err || event.type_id <= JFR_CHECKPOINT_EVENT)
			continue;
		type = map_get(&parser->schema.types_by_id, event.type_id);
		if (!type)
			continue;
		if (type->subscription) {
			if (order >= parser->omitted.count || !parser->omitted.items[order])
				err = deliver(parser, type, &event, context);
			left--;
		}
		type->passed++;
	}
	return err;
}

int jfr_parser_walk(struct jfr_parser *parser, const struct jfr_subscription *subscriptions,
		    size_t count, void *context)
{
	return walk(parser, subscribe(&parser->schema, subscriptions, count), context);
}

int jfr_parser_walk_all(struct jfr_parser *parser,
			int (*handle)(void *context, const struct jfr_item *event), void *context)
{
	const struct jfr_subscription subscription = { .handle = handle };
	int err;

	for (size_t i = 0; i < parser->schema.types.count; i++)
		parser->schema.types.items[i].subscription = &subscription;
	err = walk(parser, UINT64_MAX, context);
	subscribe(&parser->schema, NULL, 0);
	return err;
}

int jfr_parser_walk_constants(struct jfr_parser *parser, const char *type_name,
			      int (*handle)(void *context, uint64_t key,
					    const struct jfr_item *constant),
			      void *context)
{
	renew_budget(parser);
	for (size_t i = 0; i < parser->schema.types.count; i++) {
		const struct jfr_declared_type *type = &parser->schema.types.items[i];

		if (type_name && strcmp(type->name, type_name))
			continue;
		map_for_each(slot, &type->pool)
		{
			struct jfr_pool_entry *entry = &parser->entries.items[slot->value];
			struct jfr_item item = {
				.parser = parser,
				.type = type,
				.at = parser->pool_bytes.data + entry->offset,
				.end = parser->pool_bytes.data + parser->pool_bytes.size,
				.memo = &entry->memo,
			};
			int err = handle(context, slot->key, &item);

			if (err || parser->lookup_budget < 0)
				return err ?: -E2BIG;
		}
	}
	return 0;
}

int jfr_parser_omit(struct jfr_parser *parser, int (*is_repeat)(void *context, uint64_t hash),
		    void *context)
{
	struct extent event = { .end = parser->chunk.offset + JFR_CHUNK_HEADER_SIZE };
	int result = 0;

	for (parser->omitted.count = 0; result >= 0 && event.end < chunk_end(parser);) {
		bool *omitted = array_push(&parser->omitted, MEM_REPORT);
		struct jfr_cursor body;

		result = omitted ? locate_event(parser, event.end, &event) : -ENOMEM;
		if (result || event.type_id <= JFR_CHECKPOINT_EVENT ||
		    !map_find(&parser->schema.types_by_id, event.type_id))
			continue;
		result =
			fetch_body(parser, &event, &event_bytes, &body) ?:
									  is_repeat(context,
										    hash_bytes(body.at, body.end - body.at) +
											    hash_u64(event.type_id ^
												     hash_u64(parser->chunk.tick_origin_ns)));
		*omitted = result > 0;
	}
	return MIN(result, 0);
}

void jfr_parser_list_unread(const struct jfr_parser *parser,
			    void (*note)(void *context, const char *type_name, uint64_t events,
					 bool has_stack),
			    void *context)
{
	for (size_t i = 0; i < parser->schema.types.count; i++) {
		const struct jfr_declared_type *type = &parser->schema.types.items[i];
		bool has_stack = false;

		for (uint32_t field = 0; field < type->field_count; field++)
			has_stack |= !strcmp(type->fields[field].name, "stackTrace");
		if (type->event_count && !type->was_subscribed)
			note(context, type->name, type->event_count, has_stack);
	}
}

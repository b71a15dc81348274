// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes values, guided by their declared types. */
#include <string.h>

#include "base/macros.h"
#include "jfr/encode.h"
#include "jfr/read/parser_internal.h"

/* Room for text, less its NUL. */
struct text_sink {
	char *at, *end;
};

static void put_code_point(struct text_sink *sink, uint32_t code)
{
	static const uint8_t lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	if (sink->end - sink->at <= extra) {
		sink->end = sink->at;
		return;
	}
	*sink->at++ = lead[extra] | code >> (6 * extra);
	while (extra--)
		*sink->at++ = 0x80 | (code >> (6 * extra) & 0x3f);
}

static void read_utf16(struct jfr_cursor *cursor, struct text_sink *sink)
{
	uint32_t high = 0;

	for (uint64_t left = jfr_cursor_count(cursor); left; left--) {
		uint32_t unit = (uint16_t)jfr_cursor_number(cursor);

		if (unit >> 10 == 0xd800 >> 10) {
			high = unit;
			continue;
		}
		if (high && unit >> 10 == 0xdc00 >> 10)
			unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
		high = 0;
		put_code_point(sink, unit);
	}
}

static void read_bytes(struct jfr_cursor *cursor, struct text_sink *sink, bool latin1)
{
	uint64_t size = jfr_cursor_count(cursor);

	for (uint64_t i = 0; i < size && sink->at < sink->end; i++)
		if (latin1)
			put_code_point(sink, cursor->at[i]);
		else
			*sink->at++ = cursor->at[i];
	cursor->at += size;
}

void jfr_cursor_string(struct jfr_cursor *cursor, char *text, size_t size)
{
	struct text_sink sink = { text, text + size - 1 };
	uint8_t encoding = jfr_cursor_byte(cursor);

	if (encoding == JFR_STRING_FROM_POOL)
		jfr_cursor_number(cursor);
	else if (encoding == JFR_STRING_UTF16)
		read_utf16(cursor, &sink);
	else if (encoding == JFR_STRING_UTF8 || encoding == JFR_STRING_LATIN1)
		read_bytes(cursor, &sink, encoding == JFR_STRING_LATIN1);
	else if (encoding != JFR_STRING_NULL && encoding != JFR_STRING_EMPTY)
		cursor->failed = true;
	*sink.at = '\0';
}

static void skip_value(struct jfr_cursor *cursor, const struct jfr_declared_type *type,
		       unsigned int depth);

static void skip_field(struct jfr_cursor *cursor, const struct jfr_declared_field *field,
		       unsigned int depth)
{
	uint64_t left = field->is_array ? jfr_cursor_count(cursor) : 1;

	for (; left && !cursor->failed; left--)
		if (field->in_pool)
			jfr_cursor_number(cursor);
		else
			skip_value(cursor, field->type, depth);
}

static void skip_value(struct jfr_cursor *cursor, const struct jfr_declared_type *type,
		       unsigned int depth)
{
	char nothing[1];

	switch (type->layout) {
	case JFR_LAYOUT_FIELDS:
		cursor->too_deep |= depth >= JFR_PARSER_MAX_NESTING;
		/* A value of no bytes would let a few declarations stand for endless work. */
		if (!type->field_count || cursor->too_deep)
			cursor->failed = true;
		for (uint32_t i = 0; i < type->field_count && !cursor->failed; i++)
			skip_field(cursor, &type->fields[i], depth + 1);
		break;
	case JFR_LAYOUT_BYTE:
		jfr_cursor_byte(cursor);
		break;
	case JFR_LAYOUT_FLOAT:
		jfr_cursor_big_endian(cursor, sizeof(float));
		break;
	case JFR_LAYOUT_DOUBLE:
		jfr_cursor_big_endian(cursor, sizeof(double));
		break;
	case JFR_LAYOUT_STRING:
		jfr_cursor_string(cursor, nothing, sizeof(nothing));
		break;
	default:
		jfr_cursor_number(cursor);
	}
}

void jfr_cursor_skip(struct jfr_cursor *cursor, const struct jfr_declared_type *type)
{
	skip_value(cursor, type, 0);
}

static struct jfr_cursor cursor_at(const struct jfr_item *item)
{
	return (struct jfr_cursor){ .at = item->at, .end = item->end };
}

/* Replaces @item, which lies on a key, by the entry of its type's pool. */
static void follow_key(struct jfr_item *item)
{
	struct jfr_cursor cursor = cursor_at(item);
	const struct map_slot *slot = map_find(&item->type->pool, jfr_cursor_number(&cursor));
	struct jfr_parser *parser = item->parser;
	struct jfr_pool_entry *entry;

	if (!slot) {
		item->type = NULL;
		return;
	}
	entry = &parser->entries.items[slot->value];
	item->at = parser->pool_bytes.data + entry->offset;
	item->end = parser->pool_bytes.data + parser->pool_bytes.size;
	item->memo = &entry->memo;
}

static struct jfr_item field_at(const struct jfr_item *object, uint32_t index)
{
	const struct jfr_declared_field *field = &object->type->fields[index];
	struct jfr_cursor cursor = cursor_at(object);
	struct jfr_item item = {
		.parser = object->parser,
		.type = field->type,
		.field = field,
		.end = object->end,
		.is_array = field->is_array,
	};

	for (uint32_t i = 0; i < index; i++)
		skip_field(&cursor, &object->type->fields[i], 0);
	object->parser->lookup_budget -= cursor.at - object->at;
	item.at = cursor.at;
	if (field->in_pool && !field->is_array)
		follow_key(&item);
	return item;
}

static bool has_layout(const struct jfr_item *item, enum jfr_layout layout)
{
	return item->type && !item->is_array && item->type->layout == layout;
}

struct jfr_item jfr_item_field(const struct jfr_item *object, const char *name)
{
	if (!has_layout(object, JFR_LAYOUT_FIELDS) || object->parser->lookup_budget < 0)
		return (struct jfr_item){ 0 };
	for (uint32_t i = 0; i < object->type->field_count; i++) {
		const char *declared = object->type->fields[i].name;

		if (*declared == *name && !strcmp(declared, name))
			return field_at(object, i);
	}
	object->parser->lookup_budget -= object->type->field_count;
	return (struct jfr_item){ 0 };
}

uint64_t jfr_item_key(const struct jfr_item *object, const char *name)
{
	struct jfr_cursor cursor = cursor_at(object);

	for (uint32_t i = 0; has_layout(object, JFR_LAYOUT_FIELDS) && i < object->type->field_count;
	     i++) {
		const struct jfr_declared_field *field = &object->type->fields[i];

		if (!strcmp(field->name, name)) {
			object->parser->lookup_budget -= cursor.at - object->at;
			return field->in_pool && !field->is_array ? jfr_cursor_number(&cursor) : 0;
		}
		skip_field(&cursor, field, 0);
	}
	return 0;
}

uint64_t jfr_item_type_id(const struct jfr_item *item)
{
	return item->type->id;
}

size_t jfr_item_size(const struct jfr_item *item)
{
	struct jfr_cursor cursor = cursor_at(item);

	jfr_cursor_skip(&cursor, item->type);
	return cursor.at - item->at;
}

uint64_t jfr_item_ordinal(const struct jfr_item *event)
{
	return event->type->passed;
}

const char *jfr_item_type_name(const struct jfr_item *item)
{
	return item->type ? item->type->name : "";
}

int64_t jfr_item_value(const struct jfr_item *item)
{
	struct jfr_cursor cursor = cursor_at(item);

	if (has_layout(item, JFR_LAYOUT_LONG))
		return jfr_cursor_number(&cursor);
	if (has_layout(item, JFR_LAYOUT_INT))
		return (int32_t)jfr_cursor_number(&cursor);
	if (has_layout(item, JFR_LAYOUT_SHORT))
		return (int16_t)jfr_cursor_number(&cursor);
	return has_layout(item, JFR_LAYOUT_BYTE) ? (int8_t)jfr_cursor_byte(&cursor) : 0;
}

int64_t jfr_item_integer(const struct jfr_item *object, const char *name)
{
	struct jfr_item item = jfr_item_field(object, name);

	return jfr_item_value(&item);
}

/* Clamps @base + @count units to the range of times. Plain ns stay exact. */
static int64_t to_ns(int64_t base, int64_t count, double ns_per_unit)
{
	double scaled = MAX(MIN(count * ns_per_unit, 0x1p62), -0x1p62);
	__int128_t ns = (__int128_t)base + (ns_per_unit == 1 ? count : (int64_t)scaled);

	return MAX(MIN(ns, JFR_PARSER_MAX_NS), 0);
}

int64_t jfr_item_time(const struct jfr_item *object, const char *name)
{
	struct jfr_item item = jfr_item_field(object, name);
	uint64_t count = jfr_item_value(&item);

	if (!item.type)
		return 0;
	if (item.field->ns_per_unit)
		return to_ns(0, count, item.field->ns_per_unit);
	return to_ns(item.parser->chunk.start_ns, count - item.parser->start_ticks,
		     item.parser->ns_per_tick);
}

int64_t jfr_item_span(const struct jfr_item *object, const char *name)
{
	struct jfr_item item = jfr_item_field(object, name);

	if (!item.type)
		return 0;
	if (item.field->ns_per_unit)
		return to_ns(0, jfr_item_value(&item), item.field->ns_per_unit);
	return to_ns(0, jfr_item_value(&item), item.parser->ns_per_tick);
}

char *jfr_item_string(const struct jfr_item *object, const char *name, char *text, size_t size)
{
	struct jfr_item item = jfr_item_field(object, name);
	struct jfr_cursor cursor;

	if (has_layout(&item, JFR_LAYOUT_FIELDS) && item.type->field_count == 1)
		item = field_at(&item, 0);
	if (has_layout(&item, JFR_LAYOUT_STRING) && item.at < item.end &&
	    *item.at == JFR_STRING_FROM_POOL) {
		item.at++;
		follow_key(&item);
	}
	*text = '\0';
	if (!has_layout(&item, JFR_LAYOUT_STRING))
		return text;
	cursor = cursor_at(&item);
	jfr_cursor_string(&cursor, text, size);
	/* Other encodings are stepped over at once, however long. */
	if (!cursor.failed && *item.at == JFR_STRING_UTF16)
		item.parser->lookup_budget -= cursor.at - item.at;
	return text;
}

struct jfr_item_array jfr_item_array(const struct jfr_item *object, const char *name)
{
	struct jfr_item_array array = { .next = jfr_item_field(object, name) };
	struct jfr_cursor cursor = cursor_at(&array.next);

	if (array.next.is_array) {
		array.left = jfr_cursor_count(&cursor);
		array.next.at = cursor.at;
		array.next.is_array = false;
	}
	return array;
}

bool jfr_item_array_next(struct jfr_item_array *array, struct jfr_item *element)
{
	struct jfr_cursor cursor = cursor_at(&array->next);

	if (!array->left || array->next.parser->lookup_budget < 0)
		return false;
	*element = array->next;
	if (element->field->in_pool) {
		jfr_cursor_number(&cursor);
		follow_key(element);
	} else {
		jfr_cursor_skip(&cursor, element->type);
	}
	array->next.parser->lookup_budget -= cursor.at - array->next.at;
	array->next.at = cursor.at;
	array->left--;
	return true;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns a metadata event, a tree of elements with attributes, into types and fields. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/read/parser_internal.h"

/* Only labels and descriptions are longer, and nothing reads those. */
#define MAX_STRING_BYTES 512

struct schema_reader {
	struct jfr_schema *schema;
	struct jfr_cursor *cursor;
	ARRAY(uint32_t) string_ids;
};

/* An element with the attributes that matter; a missing one is "". */
struct element {
	const char *tag;
	const char *name, *id, *class, *value, *constant_pool, *dimension;
};

static int read_strings(struct schema_reader *reader)
{
	for (uint64_t left = jfr_cursor_count(reader->cursor); left; left--) {
		uint32_t *id = array_push(&reader->string_ids, MEM_REPORT);
		char text[MAX_STRING_BYTES];

		if (!id)
			return -ENOMEM;
		jfr_cursor_string(reader->cursor, text, sizeof(text));
		*id = intern_add(&reader->schema->strings, text, strlen(text), NULL);
		if (!*id)
			return -ENOMEM;
	}
	return 0;
}

static const char *next_string(struct schema_reader *reader)
{
	uint64_t index = jfr_cursor_number(reader->cursor);

	if (index < reader->string_ids.count)
		return intern_key(&reader->schema->strings, reader->string_ids.items[index]);
	reader->cursor->failed = true;
	return "";
}

static struct element read_attributes(struct schema_reader *reader)
{
	struct element element = { next_string(reader), "", "", "", "", "", "" };

	for (uint64_t left = jfr_cursor_count(reader->cursor); left; left--) {
		const char *key = next_string(reader);
		const char *value = next_string(reader);

		if (!strcmp(key, "name"))
			element.name = value;
		else if (!strcmp(key, "id"))
			element.id = value;
		else if (!strcmp(key, "class"))
			element.class = value;
		else if (!strcmp(key, "value"))
			element.value = value;
		else if (!strcmp(key, "constantPool"))
			element.constant_pool = value;
		else if (!strcmp(key, "dimension"))
			element.dimension = value;
	}
	return element;
}

static enum jfr_layout layout_of(const char *type_name)
{
	static const struct {
		const char *name;
		enum jfr_layout layout;
	} primitives[] = {
		{ "boolean", JFR_LAYOUT_BYTE },
		{ "byte", JFR_LAYOUT_BYTE },
		{ "char", JFR_LAYOUT_INT },
		{ "short", JFR_LAYOUT_SHORT },
		{ "int", JFR_LAYOUT_INT },
		{ "long", JFR_LAYOUT_LONG },
		{ "float", JFR_LAYOUT_FLOAT },
		{ "double", JFR_LAYOUT_DOUBLE },
		{ "java.lang.String", JFR_LAYOUT_STRING },
	};

	for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
		if (!strcmp(type_name, primitives[i].name))
			return primitives[i].layout;
	return JFR_LAYOUT_FIELDS;
}

static int add_type(struct jfr_schema *schema, const struct element *element)
{
	struct jfr_declared_type *type = array_push(&schema->types, MEM_REPORT);

	if (!type)
		return -ENOMEM;
	type->name = element->name;
	type->id = strtoull(element->id, NULL, 10);
	type->layout = layout_of(type->name);
	type->pool = MAP_INIT(MEM_REPORT);
	return 0;
}

/* A field belongs to the latest type, so each type's fields lie side by side. */
static int add_field(struct jfr_schema *schema, const struct element *element)
{
	struct jfr_declared_field *field = array_push(&schema->fields, MEM_REPORT);

	if (!field)
		return -ENOMEM;
	field->name = element->name;
	field->type_id = strtoull(element->class, NULL, 10);
	field->in_pool = !strcmp(element->constant_pool, "true");
	field->is_array = !strcmp(element->dimension, "1");
	field->ns_per_unit = 1;
	schema->types.items[schema->types.count - 1].field_count++;
	return 0;
}

/* No annotation but Timestamp and Timespan takes these values, so its class need not be known. */
static void annotate_field(struct jfr_declared_field *field, const char *value)
{
	static const struct {
		const char *name;
		uint32_t ns;
	} units[] = {
		{ "TICKS", 0 },
		{ "MICROSECONDS", NSEC_PER_USEC },
		{ "MILLISECONDS", NSEC_PER_MSEC },
		{ "MILLISECONDS_SINCE_EPOCH", NSEC_PER_MSEC },
		{ "SECONDS", NSEC_PER_SEC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcmp(value, units[i].name))
			field->ns_per_unit = units[i].ns;
}

static int read_element(struct schema_reader *reader, const char *parent, unsigned int depth)
{
	struct element element = read_attributes(reader);
	struct jfr_schema *schema = reader->schema;
	int err = 0;

	reader->cursor->too_deep = !reader->cursor->failed && depth > JFR_PARSER_MAX_NESTING;
	if (reader->cursor->failed || reader->cursor->too_deep)
		return -EBADMSG;
	if (!strcmp(element.tag, "class"))
		err = add_type(schema, &element);
	else if (!strcmp(element.tag, "field"))
		err = strcmp(parent, "class") ? -EBADMSG : add_field(schema, &element);
	else if (!strcmp(element.tag, "annotation") && !strcmp(parent, "field"))
		annotate_field(&schema->fields.items[schema->fields.count - 1], element.value);

	for (uint64_t left = jfr_cursor_count(reader->cursor); left && !err; left--)
		err = read_element(reader, element.tag, depth + 1);
	return err;
}

/* Turns ids into pointers, now that the arrays have stopped moving. */
static int link_types(struct jfr_schema *schema)
{
	size_t first_field = 0;

	for (size_t i = 0; i < schema->types.count; i++) {
		struct jfr_declared_type *type = &schema->types.items[i];

		if (type->field_count)
			type->fields = &schema->fields.items[first_field];
		first_field += type->field_count;
		if (map_put(&schema->types_by_id, type->id, type))
			return -ENOMEM;
	}
	for (size_t i = 0; i < schema->fields.count; i++) {
		struct jfr_declared_field *field = &schema->fields.items[i];

		field->type = map_get(&schema->types_by_id, field->type_id);
		if (!field->type)
			return -EBADMSG;
	}
	return 0;
}

int jfr_schema_read(struct jfr_schema *schema, struct jfr_cursor *cursor)
{
	struct schema_reader reader = { .schema = schema, .cursor = cursor };
	int err;

	schema->strings = INTERN_INIT(MEM_REPORT);
	schema->types_by_id = MAP_INIT(MEM_REPORT);
	jfr_cursor_number(cursor); /* time */
	jfr_cursor_number(cursor); /* duration */
	jfr_cursor_number(cursor); /* the schema's id */
	err = read_strings(&reader);
	if (!err)
		err = read_element(&reader, "", 0);
	array_free(&reader.string_ids, MEM_REPORT);
	if (!err && cursor->failed)
		return -EBADMSG;
	return err ? err : link_types(schema);
}

void jfr_schema_free(struct jfr_schema *schema)
{
	for (size_t i = 0; i < schema->types.count; i++)
		map_free(&schema->types.items[i].pool);
	array_free(&schema->types, MEM_REPORT);
	array_free(&schema->fields, MEM_REPORT);
	map_free(&schema->types_by_id);
	intern_free(&schema->strings);
}

struct jfr_declared_type *jfr_schema_find(const struct jfr_schema *schema, const char *name)
{
	for (size_t i = 0; i < schema->types.count; i++)
		if (!strcmp(schema->types.items[i].name, name))
			return &schema->types.items[i];
	return NULL;
}

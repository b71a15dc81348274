// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/write/metadata.h"

#include <errno.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/intern.h"
#include "base/macros.h"
#include "jfr/chunk.h"
#include "jfr/encode.h"
#include "jfr/events.h"

_Static_assert(JFR_EVENT_COUNT + 2 <= JFR_TYPE_BOOLEAN, "event ids stay below the other types");

struct field_type {
	enum jfr_type_id id;
	enum {
		INLINE,
		POOLED,
		INLINE_ARRAY
	} storage;
	enum jfr_type_id annotation; /* or 0 */
	const char *unit;	     /* the annotation's value, or NULL */
};

struct type {
	enum jfr_type_id id;
	const char *name;
	enum {
		PLAIN,
		SIMPLE,
		ANNOTATION,
		UNIT_ANNOTATION
	} role;
	struct {
		const char *name;
		struct field_type type;
	} fields[8];
};

/* clang-format off */
#define VALUE(name) { .id = JFR_TYPE_##name }
#define POOL(name) { .id = JFR_TYPE_##name, .storage = POOLED }
#define LONG_IN(name, value) { .id = JFR_TYPE_LONG, .annotation = JFR_TYPE_##name, .unit = value }
#define PRIMITIVE(type, text) { .id = JFR_TYPE_##type, .name = text }

static const struct field_type kind_types[] = {
	[JFR_KIND_TIME] = LONG_IN(TIMESTAMP, "TICKS"),
	[JFR_KIND_DATE] = LONG_IN(TIMESTAMP, "MILLISECONDS_SINCE_EPOCH"),
	[JFR_KIND_DURATION] = LONG_IN(TIMESPAN, "TICKS"),
	[JFR_KIND_LIMIT] = LONG_IN(TIMESPAN, "MILLISECONDS"),
	[JFR_KIND_BOOL] = VALUE(BOOLEAN),
	[JFR_KIND_INT] = VALUE(INT),
	[JFR_KIND_LONG] = VALUE(LONG),
	[JFR_KIND_COUNT] = VALUE(LONG),
	[JFR_KIND_BYTES] = LONG_IN(DATA_AMOUNT, "BYTES"),
	[JFR_KIND_ADDRESS] = LONG_IN(MEMORY_ADDRESS, NULL),
	[JFR_KIND_PERCENT] = { .id = JFR_TYPE_FLOAT, .annotation = JFR_TYPE_PERCENTAGE },
	[JFR_KIND_STRING] = VALUE(STRING),
	[JFR_KIND_THREAD] = POOL(THREAD),
	[JFR_KIND_STACK] = POOL(STACK_TRACE),
	[JFR_KIND_MODULE] = POOL(CLASS),
	[JFR_KIND_METHOD] = POOL(METHOD),
	/* Only their count is declared: "jfr print" crashes on an array, but skips what follows. */
	[JFR_KIND_INTS] = VALUE(INT),
	[JFR_KIND_CLASS] = POOL(CLASS),
	[JFR_KIND_OLD_OBJECT] = POOL(OLD_OBJECT),
	[JFR_KIND_THREAD_STATE] = POOL(THREAD_STATE),
	[JFR_KIND_NO_INT] = VALUE(INT),
	[JFR_KIND_NO_ROOT] = POOL(GC_ROOT),
};

/* The JDK's layouts, which pools.c encodes. Thread's processId is our own. */
static const struct type types[] = {
	PRIMITIVE(BOOLEAN, "boolean"), PRIMITIVE(CHAR, "char"), PRIMITIVE(FLOAT, "float"),
	PRIMITIVE(DOUBLE, "double"), PRIMITIVE(BYTE, "byte"), PRIMITIVE(SHORT, "short"),
	PRIMITIVE(INT, "int"), PRIMITIVE(LONG, "long"), PRIMITIVE(STRING, "java.lang.String"),
	{ JFR_TYPE_THREAD, "java.lang.Thread", PLAIN,
	  { { "osName", VALUE(STRING) }, { "osThreadId", VALUE(LONG) }, { "javaName", VALUE(STRING) },
	    { "javaThreadId", VALUE(LONG) }, { "group", POOL(THREAD_GROUP) },
	    { "virtual", VALUE(BOOLEAN) }, { "processId", VALUE(LONG) } } },
	{ JFR_TYPE_THREAD_GROUP, "jdk.types.ThreadGroup", PLAIN,
	  { { "parent", POOL(THREAD_GROUP) }, { "name", VALUE(STRING) } } },
	{ JFR_TYPE_THREAD_STATE, "jdk.types.ThreadState", SIMPLE, { { "name", VALUE(STRING) } } },
	{ JFR_TYPE_CLASS, "java.lang.Class", PLAIN,
	  { { "classLoader", POOL(CLASS_LOADER) }, { "name", POOL(SYMBOL) },
	    { "package", POOL(PACKAGE) }, { "modifiers", VALUE(INT) }, { "hidden", VALUE(BOOLEAN) } } },
	{ JFR_TYPE_CLASS_LOADER, "jdk.types.ClassLoader", PLAIN,
	  { { "type", POOL(CLASS) }, { "name", POOL(SYMBOL) } } },
	{ JFR_TYPE_PACKAGE, "jdk.types.Package", PLAIN, { { "name", POOL(SYMBOL) } } },
	{ JFR_TYPE_METHOD, "jdk.types.Method", PLAIN,
	  { { "type", POOL(CLASS) }, { "name", POOL(SYMBOL) }, { "descriptor", POOL(SYMBOL) },
	    { "modifiers", VALUE(INT) }, { "hidden", VALUE(BOOLEAN) } } },
	{ JFR_TYPE_SYMBOL, "jdk.types.Symbol", SIMPLE, { { "string", VALUE(STRING) } } },
	{ JFR_TYPE_STACK_TRACE, "jdk.types.StackTrace", PLAIN,
	  { { "truncated", VALUE(BOOLEAN) },
	    { "frames", { .id = JFR_TYPE_STACK_FRAME, .storage = INLINE_ARRAY } } } },
	{ JFR_TYPE_STACK_FRAME, "jdk.types.StackFrame", PLAIN,
	  { { "method", POOL(METHOD) }, { "lineNumber", VALUE(INT) }, { "bytecodeIndex", VALUE(INT) },
	    { "type", POOL(FRAME_TYPE) } } },
	{ JFR_TYPE_FRAME_TYPE, "jdk.types.FrameType", SIMPLE, { { "description", VALUE(STRING) } } },
	{ JFR_TYPE_OLD_OBJECT, "jdk.types.OldObject", PLAIN,
	  { { "address", LONG_IN(MEMORY_ADDRESS, NULL) }, { "type", POOL(CLASS) },
	    { "description", VALUE(STRING) }, { "referrer", POOL(REFERENCE) } } },
	{ JFR_TYPE_REFERENCE, "jdk.types.Reference", PLAIN,
	  { { "object", POOL(OLD_OBJECT) }, { "skip", VALUE(INT) } } },
	{ JFR_TYPE_GC_ROOT, "jdk.types.OldObjectGcRoot", PLAIN, { { "description", VALUE(STRING) } } },
	{ .id = JFR_TYPE_CONTENT_TYPE, .name = "jdk.jfr.ContentType", .role = ANNOTATION },
	{ JFR_TYPE_LABEL, "jdk.jfr.Label", ANNOTATION, { { "value", VALUE(STRING) } } },
	{ JFR_TYPE_DESCRIPTION, "jdk.jfr.Description", ANNOTATION, { { "value", VALUE(STRING) } } },
	{ JFR_TYPE_TIMESTAMP, "jdk.jfr.Timestamp", UNIT_ANNOTATION, { { "value", VALUE(STRING) } } },
	{ JFR_TYPE_TIMESPAN, "jdk.jfr.Timespan", UNIT_ANNOTATION, { { "value", VALUE(STRING) } } },
	{ JFR_TYPE_DATA_AMOUNT, "jdk.jfr.DataAmount", UNIT_ANNOTATION,
	  { { "value", VALUE(STRING) } } },
	{ .id = JFR_TYPE_PERCENTAGE, .name = "jdk.jfr.Percentage", .role = UNIT_ANNOTATION },
	{ .id = JFR_TYPE_MEMORY_ADDRESS, .name = "jdk.jfr.MemoryAddress", .role = UNIT_ANNOTATION },
};
/* clang-format on */

/* The schema is a tree of elements whose names, keys and values index a table of strings. */
struct tree {
	struct intern strings;
	struct buffer elements;
};

static void put_number(struct buffer *out, uint64_t number)
{
	uint8_t bytes[JFR_VARINT_MAX];

	buffer_append(out, bytes, jfr_put_varint(bytes, number) - bytes);
}

static void put_string(struct tree *tree, const char *string)
{
	uint32_t id = intern_add(&tree->strings, string, strlen(string), NULL);

	tree->elements.failed |= !id;
	put_number(&tree->elements, id - 1);
}

/* An element is begun, given its attributes, told its number of children, and then those. */
static void begin_element(struct tree *tree, const char *name, size_t attributes)
{
	put_string(tree, name);
	put_number(&tree->elements, attributes);
}

static void put_attribute(struct tree *tree, const char *key, const char *value)
{
	put_string(tree, key);
	put_string(tree, value);
}

static void put_numeric_attribute(struct tree *tree, const char *key, long value)
{
	/* By hand: hundreds of snprintf() calls would be a twentieth of the wait for CMD's start. */
	char text[24] = "", *start = text + sizeof(text) - 1;

	for (long rest = labs(value); rest || !*start; rest /= 10)
		*--start = (char)('0' + rest % 10);
	if (value < 0)
		*--start = '-';
	put_attribute(tree, key, start);
}

static void begin_children(struct tree *tree, size_t children)
{
	put_number(&tree->elements, children);
}

static void put_annotation(struct tree *tree, enum jfr_type_id id, const char *value)
{
	begin_element(tree, "annotation", 1 + !!value);
	put_numeric_attribute(tree, "class", id);
	if (value)
		put_attribute(tree, "value", value);
	begin_children(tree, 0);
}

static void put_field(struct tree *tree, const char *name, const struct field_type *type,
		      const char *label)
{
	begin_element(tree, "field", 2 + (type->storage != INLINE));
	put_attribute(tree, "name", name);
	put_numeric_attribute(tree, "class", type->id);
	if (type->storage == POOLED)
		put_attribute(tree, "constantPool", "true");
	if (type->storage == INLINE_ARRAY)
		put_attribute(tree, "dimension", "1");
	begin_children(tree, !!label + !!type->annotation);
	if (label)
		put_annotation(tree, JFR_TYPE_LABEL, label);
	if (type->annotation)
		put_annotation(tree, type->annotation, type->unit);
}

static void put_type(struct tree *tree, const struct type *type)
{
	size_t fields = 0;

	while (type->fields[fields].name)
		fields++;
	begin_element(tree, "class", 2 + (type->role != PLAIN));
	put_attribute(tree, "name", type->name);
	put_numeric_attribute(tree, "id", type->id);
	if (type->role == SIMPLE)
		put_attribute(tree, "simpleType", "true");
	else if (type->role != PLAIN)
		put_attribute(tree, "superType", "java.lang.annotation.Annotation");
	begin_children(tree, fields + (type->role == UNIT_ANNOTATION));
	for (size_t i = 0; i < fields; i++)
		put_field(tree, type->fields[i].name, &type->fields[i].type, NULL);
	if (type->role == UNIT_ANNOTATION)
		put_annotation(tree, JFR_TYPE_CONTENT_TYPE, NULL);
}

static void put_event(struct tree *tree, enum jfr_event event)
{
	const struct jfr_event_info *info = &jfr_event_table[event];
	/* Every chunk pays for a description, and viewers already know the JDK's events. */
	bool described = strncmp(info->name, "jdk.", 4) != 0;

	begin_element(tree, "class", 3);
	put_attribute(tree, "name", info->name);
	put_numeric_attribute(tree, "id", jfr_event_type_id(event));
	put_attribute(tree, "superType", "jdk.jfr.Event");
	begin_children(tree, info->field_count + 1 + described);
	for (size_t i = 0; i < info->field_count; i++)
		put_field(tree, info->fields[i].name, &kind_types[info->fields[i].kind],
			  info->fields[i].label);
	put_annotation(tree, JFR_TYPE_LABEL, info->label);
	if (described)
		put_annotation(tree, JFR_TYPE_DESCRIPTION, info->description);
}

static void put_root(struct tree *tree, long seconds_east_of_utc)
{
	begin_element(tree, "root", 0);
	begin_children(tree, 2);
	begin_element(tree, "metadata", 0);
	begin_children(tree, JFR_EVENT_COUNT + ARRAY_SIZE(types));
	for (int event = 0; event < JFR_EVENT_COUNT; event++)
		put_event(tree, event);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		put_type(tree, &types[i]);
	begin_element(tree, "region", 2);
	put_attribute(tree, "locale", "en_US");
	put_numeric_attribute(tree, "gmtOffset", seconds_east_of_utc * 1000);
	begin_children(tree, 0);
}

static void append_strings(struct buffer *out, const struct intern *strings)
{
	put_number(out, intern_count(strings));
	for (uint32_t id = 1; id <= intern_count(strings); id++) {
		const char *string = intern_key(strings, id);
		uint8_t *end = buffer_reserve(out, jfr_text_bound(string));

		if (end)
			out->size = jfr_put_text(end, string) - out->data;
	}
}

int jfr_metadata_append(struct buffer *out, long seconds_east_of_utc)
{
	struct tree tree = { INTERN_INIT(MEM_OUTPUT), BUFFER_INIT(MEM_OUTPUT) };
	/* Size, type, start, duration, and the id by which the JDK tells one schema from another. */
	struct {
		uint8_t size[JFR_SIZE_WIDTH], type, start, duration, id[JFR_CHECKSUM_WIDTH];
	} head = { .type = JFR_METADATA_EVENT };
	size_t start = out->size, body = start + sizeof(head);

	put_root(&tree, seconds_east_of_utc);
	buffer_append(out, &head, sizeof(head));
	append_strings(out, &tree.strings);
	if (tree.elements.failed)
		out->failed = true;
	else
		buffer_append(out, tree.elements.data, tree.elements.size);
	intern_free(&tree.strings);
	buffer_free(&tree.elements);
	if (out->failed)
		return -ENOMEM;
	jfr_put_padded(head.size, out->size - start, sizeof(head.size));
	jfr_put_padded(head.id, crc32_z(0, out->data + body, out->size - body), sizeof(head.id));
	memcpy(out->data + start, &head, sizeof(head));
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/frames/chunk_code.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"
#include "jfr/cursor.h"

#define SAMPLE "jdk.ExecutionSample"
/* Of a module's name, in that of a nameless function. */
#define MAX_PREFIX 255

struct jfr_item constant_of(const struct jfr_item *object, const char *field, const char *type)
{
	struct jfr_item item = jfr_item_field(object, field);

	if (strcmp(jfr_item_type_name(&item), type))
		return (struct jfr_item){ 0 };
	return item;
}

static uint32_t read_string(struct chunk_code *code, const struct jfr_item *object,
			    const char *field)
{
	char text[CATALOG_MAX_NAME];

	return places_add_string(code->places, jfr_item_string(object, field, text, sizeof(text)));
}

static int read_module(void *context, const struct jfr_item *event)
{
	struct jfr_item class = constant_of(event, "module", "java.lang.Class");
	struct chunk_code *code = context;
	struct module_key key = {
		.name = read_string(code, &class, "name"),
		.path = read_string(code, event, "path"),
		.build_id = read_string(code, event, "buildId"),
		.code_address = jfr_item_integer(event, "codeAddress"),
		.code_offset = jfr_item_integer(event, "codeOffset"),
		.code_size = jfr_item_integer(event, "codeSize"),
	};

	if (class.memo)
		*class.memo = places_add_module(code->places, key);
	return 0;
}

/*
 * The frame type cannot tell, since a JDK calls its JNI methods native too. We and async-profiler
 * give native code a descriptor that no Java method has: one that returns a nameless class.
 */
static bool is_java(const struct jfr_item *method)
{
	char descriptor[16];

	jfr_item_string(method, "descriptor", descriptor, sizeof(descriptor));
	return *descriptor && !strstr(descriptor, ")L;");
}

static void check_name(const struct chunk_code *code, struct chunk_method *method)
{
	const char *module =
		places_string(code->places, places_module(code->places, method->module)->key.name);
	size_t length = strnlen(module, MAX_PREFIX);
	char name[MAX_PREFIX + sizeof("+0x0123456789abcdef!")], *end;

	jfr_item_string(&method->item, "name", name, sizeof(name));
	if (strncmp(name, module, length) || strncmp(name + length, "+0x", 3))
		return;
	method->address_in_name = strtoull(name + length + 3, &end, 16);
	method->is_nameless = !*end;
	/* Since format 2, a number that no event confirms is an offset in the file. */
	if (!method->is_nameless || code->has_function_events)
		method->address_in_name = 0;
}

/* The first method of a chunk stands for all that are missing. NULL when out of memory. */
static struct chunk_method *method_of(struct chunk_code *code, const struct jfr_item *object)
{
	struct jfr_item item = constant_of(object, "method", "jdk.types.Method"), class;
	struct chunk_method *method;

	if (!item.memo || *item.memo)
		return &code->methods.items[item.memo ? *item.memo : 0];
	method = array_push(&code->methods, MEM_REPORT);
	code->places->failed |= !method;
	if (!method)
		return NULL;
	*item.memo = code->methods.count - 1;
	method->item = item;
	if (is_java(&item))
		return method;
	class = constant_of(&item, "type", "java.lang.Class");
	method->module = class.memo ? *class.memo : 0;
	if (!method->module)
		method->module = places_add_module(
			code->places,
			(struct module_key){ .name = read_string(code, &class, "name") });
	if (method->module)
		check_name(code, method);
	return method;
}

static int read_function(void *context, const struct jfr_item *event)
{
	struct chunk_code *code = context;
	struct chunk_method *method = method_of(code, event);

	if (!method)
		return -ENOMEM;
	method->address = jfr_item_integer(event, "address");
	method->file = read_string(code, event, "sourceFile");
	method->start_line = MAX(jfr_item_integer(event, "startLine"), 0);
	return 0;
}

static int read_leaf_offsets(void *context, const struct jfr_item *event)
{
	struct jfr_item count = jfr_item_field(event, "offsets");
	struct jfr_cursor offsets = { .at = count.at, .end = count.end };
	uint64_t left = jfr_item_present(&count) ? jfr_cursor_count(&offsets) : 0;
	uint64_t end = jfr_parser_passed(event->parser, SAMPLE);
	struct chunk_code *code = context;

	/* If it lists more than there are, some tool has taken samples out. */
	if (left > end - code->leaf_offsets.count)
		return 0;
	if (array_reserve(&code->leaf_offsets, end, MEM_REPORT))
		return -ENOMEM;
	while (code->leaf_offsets.count < end - left)
		code->leaf_offsets.items[code->leaf_offsets.count++] = 0;
	while (left--)
		code->leaf_offsets.items[code->leaf_offsets.count++] = jfr_cursor_number(&offsets);
	return 0;
}

int chunk_code_begin(struct chunk_code *code, struct jfr_parser *parser)
{
	/* The writer puts a module's event before those of its functions. */
	static const struct jfr_subscription subscriptions[] = {
		{ "jfrprof.Module", read_module },
		{ "jfrprof.Function", read_function },
		{ "jfrprof.LeafOffsets", read_leaf_offsets },
	};
	struct chunk_method *missing;

	code->methods.count = code->leaf_offsets.count = 0;
	code->has_function_events = jfr_parser_declares(parser, "jfrprof.Function");
	missing = array_push(&code->methods, MEM_REPORT);
	if (!missing)
		return -ENOMEM;
	missing->module = places_add_module(code->places, (struct module_key){ 0 });
	return jfr_parser_walk(parser, subscriptions, ARRAY_SIZE(subscriptions), code) ?:
		       code->places->failed					       ? -ENOMEM :
											 0;
}

void chunk_code_free(struct chunk_code *code)
{
	array_free(&code->methods, MEM_REPORT);
	array_free(&code->leaf_offsets, MEM_REPORT);
}

static enum frame_kind kind_of(const struct jfr_item *frame)
{
	static const char *const names[] = {
		[FRAME_INLINED] = "Inlined",
		[FRAME_INTERPRETED] = "Interpreted",
		[FRAME_JIT] = "JIT compiled",
		[FRAME_KERNEL] = "Kernel",
	};
	struct jfr_item type = constant_of(frame, "type", "jdk.types.FrameType");
	uint32_t kind = ARRAY_SIZE(names) - 1;
	char name[32];

	if (type.memo && *type.memo)
		return *type.memo - 1;
	jfr_item_string(frame, "type", name, sizeof(name));
	while (kind != FRAME_NATIVE && strcmp(name, names[kind]))
		kind--;
	if (type.memo)
		*type.memo = kind + 1;
	return kind;
}

bool chunk_code_next_frame(struct chunk_code *code, struct frame_reader *reader,
			   struct recorded_frame *frame, struct jfr_item *item)
{
	const struct chunk_method *method =
		jfr_item_array_next(&reader->frames, item) ? method_of(code, item) : NULL;
	int64_t line;

	if (!method)
		return false;
	line = jfr_item_integer(item, "lineNumber");
	*frame = (struct recorded_frame){
		.method = method - code->methods.items,
		.offset = method->address ? jfr_item_integer(item, "bytecodeIndex") : 0,
		.line = MAX(line, 0),
		/* A JVM's frame types say how a method ran just then, and not what it is. */
		.kind = method->module ? kind_of(item) : FRAME_NATIVE,
	};
	frame->is_as_told = frame->line || reader->after_inlined || frame->kind != FRAME_NATIVE ||
			    !method->module;
	reader->after_inlined = frame->kind == FRAME_INLINED;
	return true;
}

uint32_t chunk_code_leaf_offset(const struct chunk_code *code, const struct jfr_item *event)
{
	uint64_t ordinal = jfr_item_ordinal(event);

	if (ordinal >= code->leaf_offsets.count || strcmp(jfr_item_type_name(event), SAMPLE))
		return 0;
	return code->leaf_offsets.items[ordinal];
}

/* 0 if there is none. Format 1 has one only for a nameless function, and only that of its start. */
static uint64_t address_of(const struct chunk_method *method, const struct recorded_frame *frame)
{
	return method->address ? method->address + frame->offset : method->address_in_name;
}

struct gathering {
	struct chunk_code *code;
	enum side side;
};

static void want(const struct gathering *gathering, const struct recorded_frame *frame)
{
	const struct chunk_method *method = &gathering->code->methods.items[frame->method];
	struct places *places = gathering->code->places;
	struct code_module *module;

	if (!method->module)
		return;
	module = places_module(places, method->module);
	module->sides[gathering->side].is_there = true;
	module->sides[gathering->side].has_offsets |= method->address != 0;
	module->sides[gathering->side].has_own_lines |= frame->line != 0;
	if (address_of(method, frame) && (!frame->is_as_told || method->is_nameless))
		places_want(places, method->module, address_of(method, frame), method->is_nameless);
}

/* Leaves the index of its leaf's method as the stack's memo. */
static int gather_stack(void *context, uint64_t key, const struct jfr_item *stack)
{
	struct frame_reader reader = frame_reader_of(stack);
	const struct gathering *gathering = context;
	struct recorded_frame frame;
	struct jfr_item item;

	(void)key;
	for (bool is_leaf = true; chunk_code_next_frame(gathering->code, &reader, &frame, &item);
	     is_leaf = false) {
		if (is_leaf)
			*stack->memo = frame.method;
		want(gathering, &frame);
	}
	return 0;
}

static int gather_leaf(void *context, const struct jfr_item *event)
{
	const struct gathering *gathering = context;
	struct recorded_frame leaf = { .offset = chunk_code_leaf_offset(gathering->code, event) };
	struct jfr_item stack;

	if (!leaf.offset)
		return 0;
	stack = constant_of(event, "stackTrace", "jdk.types.StackTrace");
	leaf.method = stack.memo ? *stack.memo : 0;
	want(gathering, &leaf);
	return 0;
}

int chunk_code_gather(struct chunk_code *code, struct jfr_parser *parser, enum side side)
{
	static const struct jfr_subscription samples = { SAMPLE, gather_leaf };
	struct gathering gathering = { code, side };
	int err = chunk_code_begin(code, parser) ?:
			  jfr_parser_walk_constants(parser, "jdk.types.StackTrace", gather_stack,
						    &gathering);

	if (!err && code->leaf_offsets.count)
		err = jfr_parser_walk(parser, &samples, 1, &gathering);
	return code->places->failed ? -ENOMEM : err;
}

static struct named_frame from_debug_file(const struct line_answers *answers,
					  const struct source_frame *source, uint64_t address)
{
	return (struct named_frame){
		.name = line_answers_string(answers, source->name),
		.file = line_answers_string(answers, source->file),
		.line = source->file ? source->line : 0,
		.start_line = source->start_line,
		.address = address,
		.is_inlined = true,
	};
}

/* The name that a symbol table gives is the one that the recorder would have found. */
static const char *later_name(const struct line_answers *answers, const struct line_answer *answer)
{
	uint32_t name = answer->symbol;

	if (!name && answer->depth)
		name = answers->frames.items[answer->first + answer->depth - 1].name;
	return name ? line_answers_string(answers, name) : NULL;
}

size_t chunk_code_expand(const struct chunk_code *code, const struct recorded_frame *frame,
			 struct named_frame named[MAX_NAMED_FRAMES])
{
	const struct chunk_method *method = &code->methods.items[frame->method];
	struct code_module *module =
		method->module ? places_module(code->places, method->module) : NULL;
	uint64_t address = address_of(method, frame);
	const struct line_answer *answer = module && address ? places_find(module, address) : NULL;
	struct named_frame *own = named;

	*own = (struct named_frame){
		.file = places_string(code->places, method->file),
		.line = frame->line,
		.start_line = method->start_line,
		.address = address,
		.is_inlined = frame->kind == FRAME_INLINED,
	};
	if (answer && answer->depth && method->address && !frame->is_as_told) {
		const struct line_answers *answers = &module->build->answers;
		uint32_t count = MIN(answer->depth, MAX_NAMED_FRAMES);
		const struct source_frame *first =
			&answers->frames.items[answer->first + answer->depth - count];

		for (uint32_t i = 0; i < count; i++)
			named[i] = from_debug_file(answers, first + i, address);
		own += count - 1;
		own->name = NULL;
		own->is_inlined = false;
	}
	if (answer && method->is_nameless)
		own->name = later_name(&module->build->answers, answer);
	if (module && frame->kind == FRAME_NATIVE) {
		module->frames++;
		module->nameless += method->is_nameless && !own->name;
		module->lineless += !own->line;
		module->without_offset += !method->address;
	}
	return own + 1 - named;
}

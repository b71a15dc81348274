// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/symbolize/new_constants.h"

#include <errno.h>

#include "base/macros.h"
#include "jfr/chunk.h"
#include "jfr/encode.h"
#include "jfr/frames.h"

/* Hashed as bytes, up to the end of the file's name, which follows the function's. */
struct method {
	uint64_t class_key, address, start_line;
	char names[2 * CATALOG_MAX_NAME];
};

void append_number(struct buffer *out, uint64_t number)
{
	uint8_t *end = buffer_reserve(out, JFR_VARINT_MAX);

	if (end)
		out->size = jfr_put_varint(end, number) - out->data;
}

static void append_text(struct buffer *out, const char *text)
{
	uint8_t *end = buffer_reserve(out, jfr_text_bound(text));

	if (end)
		out->size = jfr_put_text(end, text) - out->data;
}

size_t begin_event(struct buffer *out, uint64_t type)
{
	size_t start = out->size;

	buffer_append(out, (uint8_t[JFR_SIZE_WIDTH]){ 0 }, JFR_SIZE_WIDTH);
	append_number(out, type);
	return start;
}

void end_event(struct buffer *out, size_t start)
{
	size_t size = out->size - start;

	if (out->failed)
		return;
	if (size - (JFR_SIZE_WIDTH - 1) >= 0x80) {
		jfr_put_padded(out->data + start, size, JFR_SIZE_WIDTH);
		return;
	}
	memmove(out->data + start + 1, out->data + start + JFR_SIZE_WIDTH, size - JFR_SIZE_WIDTH);
	out->size -= JFR_SIZE_WIDTH - 1;
	out->data[start] = out->size - start;
}

static void empty_chunk(struct new_constants *constants)
{
	struct new_pool *pools[] = { &constants->stack_pool, &constants->method_pool,
				     &constants->symbol_pool };

	for (size_t i = 0; i < ARRAY_SIZE(pools); i++) {
		buffer_free(&pools[i]->entries);
		pools[i]->count = 0;
	}
	buffer_free(&constants->function_events);
	map_free(&constants->defined);
}

void new_constants_init(struct new_constants *constants, struct places *places)
{
	*constants = (struct new_constants){
		.methods = INTERN_INIT(MEM_REPORT),
		.code.places = places,
		.defined = MAP_INIT(MEM_REPORT),
		.stack_pool.entries = BUFFER_INIT(MEM_REPORT),
		.method_pool.entries = BUFFER_INIT(MEM_REPORT),
		.symbol_pool.entries = BUFFER_INIT(MEM_REPORT),
		.function_events = BUFFER_INIT(MEM_REPORT),
		.frames = BUFFER_INIT(MEM_REPORT),
	};
}

void new_constants_free(struct new_constants *constants)
{
	empty_chunk(constants);
	chunk_code_free(&constants->code);
	intern_free(&constants->methods);
	buffer_free(&constants->frames);
}

int new_constants_begin_chunk(struct new_constants *constants, struct jfr_parser *parser)
{
	empty_chunk(constants);
	constants->function_type = jfr_parser_type_id(parser, "jfrprof.Function");
	return chunk_code_begin(&constants->code, parser);
}

static void define_method(struct new_constants *constants, uint64_t key,
			  const struct method *method, uint64_t ticks)
{
	const uint64_t fields[] = { key,
				    method->class_key,
				    JFR_METHOD_SYMBOL(key),
				    JFR_DESCRIPTOR_SYMBOL,
				    JFR_MODIFIER_NATIVE,
				    false };
	const char *file = method->names + strlen(method->names) + 1;
	struct buffer *events = &constants->function_events;
	size_t start;

	append_number(&constants->symbol_pool.entries, JFR_METHOD_SYMBOL(key));
	append_text(&constants->symbol_pool.entries, method->names);
	constants->symbol_pool.count++;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		append_number(&constants->method_pool.entries, fields[i]);
	constants->method_pool.count++;
	if (!constants->function_type || (!method->address && !*file))
		return;
	start = begin_event(events, constants->function_type);
	append_number(events, ticks);
	append_number(events, key);
	append_number(events, method->address);
	append_text(events, *file ? file : NULL);
	append_number(events, method->start_line);
	end_event(events, start);
}

/* Returns its key, or 0 when out of memory. */
static uint32_t method_for(struct new_constants *constants, const struct chunk_method *recorded,
			   const struct named_frame *frame, uint64_t ticks)
{
	struct map_slot *defined;
	struct method method;
	size_t length;
	uint32_t key;

	method.class_key = jfr_item_key(&recorded->item, "type");
	method.address = frame->is_inlined ? 0 : recorded->address;
	method.start_line = frame->start_line;
	if (frame->name)
		snprintf(method.names, CATALOG_MAX_NAME, "%s", frame->name);
	else
		jfr_item_string(&recorded->item, "name", method.names, CATALOG_MAX_NAME);
	/* As the writer does, for the tools that collapse stacks. */
	for (char *at = method.names; (at = strchr(at, ';'));)
		*at = ',';
	length = strlen(method.names) + 1;
	snprintf(method.names + length, CATALOG_MAX_NAME, "%s", frame->file);
	length += strlen(method.names + length);
	key = intern_add(&constants->methods, &method, offsetof(struct method, names) + length,
			 NULL);
	key += key ? constants->key_base : 0;
	defined = key ? map_insert(&constants->defined, key) : NULL;
	if (defined && !defined->value++)
		define_method(constants, key, &method, ticks);
	return defined ? key : 0;
}

int new_constants_add_stack(struct new_constants *constants, uint64_t key,
			    const struct jfr_item *stack, uint32_t leaf_offset)
{
	struct buffer *frames = &constants->frames, *out = &constants->stack_pool.entries;
	uint64_t ticks = jfr_parser_start_ticks(stack->parser), depth = 0;
	struct frame_reader reader = frame_reader_of(stack);
	struct named_frame named[MAX_NAMED_FRAMES];
	struct recorded_frame frame;
	struct jfr_item item;

	buffer_clear(frames);
	for (; chunk_code_next_frame(&constants->code, &reader, &frame, &item); leaf_offset = 0) {
		const struct chunk_method *recorded = &constants->code.methods.items[frame.method];
		size_t count;

		frame.offset += leaf_offset;
		count = chunk_code_expand(&constants->code, &frame, named);
		for (size_t i = 0; i < count; i++, depth++) {
			uint32_t method = method_for(constants, recorded, &named[i], ticks);

			frames->failed |= !method;
			append_number(frames, method);
			append_number(frames, named[i].line & INT32_MAX);
			append_number(frames, named[i].is_inlined ? 0 : frame.offset);
			append_number(frames, named[i].is_inlined ? JFR_FRAME_INLINED :
								    jfr_item_key(&item, "type"));
		}
	}
	append_number(out, key);
	append_number(out, !!jfr_item_integer(stack, "truncated"));
	append_number(out, depth);
	buffer_append(out, frames->data, frames->size);
	constants->stack_pool.count++;
	return frames->failed || out->failed || constants->code.places->failed ? -ENOMEM : 0;
}

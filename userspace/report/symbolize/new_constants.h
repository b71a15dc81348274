/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes the stacks, methods and names of a rewritten chunk. */
#ifndef JFRPROF_REPORT_SYMBOLIZE_NEW_CONSTANTS_H
#define JFRPROF_REPORT_SYMBOLIZE_NEW_CONSTANTS_H

#include "report/frames/chunk_code.h"

struct new_pool {
	struct buffer entries;
	uint64_t count;
};

struct new_constants {
	/* A method's key is its id plus the base, and so has one meaning in all chunks. */
	struct intern methods;
	uint32_t key_base;

	/* Of the current chunk. */
	struct chunk_code code;
	struct map defined; /* the keys of methods */
	struct new_pool stack_pool, method_pool, symbol_pool;
	struct buffer function_events;
	uint64_t function_type; /* 0 in format 1 */
	struct buffer frames;
};

void new_constants_init(struct new_constants *constants, struct places *places);
void new_constants_free(struct new_constants *constants);

/* Both return 0 or -errno. */
int new_constants_begin_chunk(struct new_constants *constants, struct jfr_parser *parser);
int new_constants_add_stack(struct new_constants *constants, uint64_t key,
			    const struct jfr_item *stack, uint32_t leaf_offset);

void append_number(struct buffer *out, uint64_t number);

/* An event is begun, given its fields, and ended with the offset that beginning it returned. */
size_t begin_event(struct buffer *out, uint64_t type);
void end_event(struct buffer *out, size_t start);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the stacks of a chunk into the catalog's. It owns the memos of stacks. */
#ifndef JFRPROF_REPORT_LOAD_STACK_LOADER_H
#define JFRPROF_REPORT_LOAD_STACK_LOADER_H

#include "report/frames/chunk_code.h"

/* Frames beyond this are dropped, and the stack counts as truncated. */
#define LOADER_MAX_DEPTH 16384

/* What tells one of the catalog's functions from another, beside its name and module. */
enum frame_detail {
	DETAIL_FUNCTION,
	DETAIL_LINE,
	DETAIL_ADDRESS, /* and line, and the function's first line */
};

/* Zeroed, it gives the frames as they were recorded. */
struct frame_options {
	struct places *places; /* resolved */
	enum frame_detail detail;
	bool by_line; /* the user asked for lines */
	bool no_inline;
};

struct stack_loader {
	struct catalog *catalog;
	struct frame_options options;
	bool merges_builds; /* a function is the same in every build of its module */
	bool has_python;
	struct places own_places;
	struct catalog_stack *scratch; /* with room for LOADER_MAX_DEPTH frames */

	/* Of the current chunk. */
	struct chunk_code code;
	struct intern frames;
	ARRAY(struct function_run) runs; /* by the frame's id - 1 */
	ARRAY(struct chunk_stack) stacks;
	ARRAY(uint32_t) functions; /* what runs and stacks point into */
	struct map variants; /* a stack's memo << 32 | its leaf's offset -> the catalog's id */
};

/* These return 0 or -errno. A loader that failed to start needs no freeing. */
int stack_loader_init(struct stack_loader *loader, struct catalog *catalog,
		      const struct frame_options *options, bool merges_builds);
int stack_loader_begin_chunk(struct stack_loader *loader, struct jfr_parser *parser);
int stack_loader_take_gaps(struct stack_loader *loader, struct symbol_gaps *gaps);
void stack_loader_free(struct stack_loader *loader);

/*
 * The id of the stackTrace of @event. One without frames gets the one frame "[no stack]". They set
 * catalog->failed if memory runs out.
 */
uint32_t stack_loader_get(struct stack_loader *loader, const struct jfr_item *event,
			  bool absent_is_cut);
/* The same with lines, whatever the detail, for a stack that is shown by itself. */
uint32_t stack_loader_get_exact(struct stack_loader *loader, const struct jfr_item *event);

/* "int" for 'I'. */
const char *java_primitive_name(char code);

#endif

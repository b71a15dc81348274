/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads the frames of a chunk's stacks, with what its other events say of their places, and tells
 * what each stands for. It owns the memos of classes, methods and frame types.
 */
#ifndef JFRPROF_REPORT_FRAMES_CHUNK_CODE_H
#define JFRPROF_REPORT_FRAMES_CHUNK_CODE_H

#include "jfr/read/parser.h"
#include "report/frames/places.h"

/* The most that one frame can stand for. Inlined ones beyond that are left out. */
#define MAX_NAMED_FRAMES 256

enum frame_kind {
	FRAME_NATIVE,
	FRAME_INLINED,
	FRAME_INTERPRETED,
	FRAME_JIT,
	FRAME_KERNEL,
};

struct chunk_method {
	struct jfr_item item;
	uint32_t module;  /* of the places; 0 for a Java method */
	bool is_nameless; /* MODULE+0xADDRESS */
	uint64_t address; /* 0 unless its frames have offsets */
	uint64_t address_in_name;
	uint32_t file, start_line;
};

/* Hashed as bytes. */
struct recorded_frame {
	uint32_t method; /* an index in the chunk's methods */
	uint32_t offset, line;
	uint16_t kind;	     /* enum frame_kind */
	uint16_t is_as_told; /* the recording has its line and its inlined frames */
};

struct named_frame {
	const char *name; /* NULL for the method's own */
	const char *file; /* "" if unknown, as lines are 0 */
	uint32_t line, start_line;
	uint64_t address;
	bool is_inlined;
};

/* Zeroed but for @places, it is ready for the first chunk. */
struct chunk_code {
	struct places *places;
	ARRAY(struct chunk_method) methods;
	ARRAY(uint32_t) leaf_offsets; /* by the order of the CPU samples */
	bool has_function_events;     /* declared, that is */
};

/* Begins the parser's current chunk. Returns 0 or -errno. Later failures show in the places. */
int chunk_code_begin(struct chunk_code *code, struct jfr_parser *parser);
void chunk_code_free(struct chunk_code *code);

struct frame_reader {
	struct jfr_item_array frames;
	bool after_inlined;
};

static inline struct frame_reader frame_reader_of(const struct jfr_item *stack)
{
	return (struct frame_reader){ .frames = jfr_item_array(stack, "frames") };
}

/* Leaf first. @item is the frame's own. Returns false after the last, and when out of memory. */
bool chunk_code_next_frame(struct chunk_code *code, struct frame_reader *reader,
			   struct recorded_frame *frame, struct jfr_item *item);

/* What is to be added to the offset of the top frame of @event's stack. */
uint32_t chunk_code_leaf_offset(const struct chunk_code *code, const struct jfr_item *event);

/* Tells the places about all the chunk's frames. Returns 0 or -errno. */
int chunk_code_gather(struct chunk_code *code, struct jfr_parser *parser, enum side side);

/*
 * What @frame stands for: any inlined functions, innermost first, and then its own. Counts it
 * toward its module's gaps. The strings last until the next frame is read.
 */
size_t chunk_code_expand(const struct chunk_code *code, const struct recorded_frame *frame,
			 struct named_frame named[MAX_NAMED_FRAMES]);

/* The field of @object if it is a constant of @type. A file may put any type in any field. */
struct jfr_item constant_of(const struct jfr_item *object, const char *field, const char *type);

#endif

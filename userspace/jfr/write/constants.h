/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The writer's table of modules, methods, stacks and threads. Private to the writer. */
#ifndef JFR_CONSTANTS_H
#define JFR_CONSTANTS_H

#include "base/buffer.h"
#include "base/map.h"
#include "jfr/write/writer.h"

/* Each kind holds references only to the next. */
enum jfr_constant_kind {
	JFR_CONSTANT_VARIANT,
	JFR_CONSTANT_STACK,
	JFR_CONSTANT_METHOD,
	JFR_CONSTANT_MODULE,
	JFR_CONSTANT_THREAD,
	JFR_CONSTANT_KINDS
};

/* The head of every constant. The @size bytes after it are what makes two constants equal. */
struct jfr_constant {
	struct jfr_constant *next; /* with the same hash */
	uint32_t references;
	uint32_t key;	/* 0 until an event first uses it */
	uint32_t chunk; /* the number of the last chunk that defined it, or 0 */
	uint32_t size : 24;
	uint32_t kind : 8;
};

struct jfr_module {
	struct jfr_constant head;
	struct jfr_code_range code;
	char strings[]; /* name, path and build id, each ending in a NUL */
};

struct jfr_method {
	struct jfr_constant head;
	struct jfr_module *module;
	uint64_t address; /* 0 if it has none */
	uint8_t type;
	char name[];
};

struct jfr_stack {
	struct jfr_constant head;
	uint32_t depth;
	uint16_t truncated;
	uint16_t verdict; /* enum jfr_stack_verdict */
	struct jfr_frame frames[];
};

/* Passes for a stack, but in place of frames it has the stack whose leaf it moves. */
struct jfr_variant {
	struct jfr_constant head;
	uint32_t depth;
	uint16_t truncated;
	uint16_t verdict;
	struct jfr_stack *base;
	uint64_t leaf_offset;
};

/* With the leaf at its base's offset, if @stack is a variant. */
static inline const struct jfr_frame *jfr_stack_frames(const struct jfr_stack *stack)
{
	if (stack->head.kind == JFR_CONSTANT_VARIANT)
		stack = ((const struct jfr_variant *)(const void *)stack)->base;
	return stack->frames;
}

struct jfr_thread {
	struct jfr_constant head;
	uint32_t tid;
	uint32_t pid;
	char strings[]; /* its name and its process's */
};

struct jfr_constants {
	struct map by_hash;
	/* The keys of modules and threads, which are chosen rather than counted. */
	struct map claimed_keys;
	struct buffer candidate;
	size_t bytes;
	size_t sweep_at;
	uint32_t chunk; /* the current one, from 1 */
};

static inline const char *jfr_next_string(const char *string)
{
	return string + strlen(string) + 1;
}

void jfr_constants_init(struct jfr_constants *constants);
void jfr_constants_free(struct jfr_constants *constants);

/* As the functions of writer.h. */
void jfr_constants_trim(struct jfr_constants *constants);
struct jfr_module *jfr_constants_module(struct jfr_constants *constants, const char *name,
					const char *path, const char *build_id,
					struct jfr_code_range code);
struct jfr_method *jfr_constants_method(struct jfr_constants *constants, struct jfr_module *module,
					const char *name, enum jfr_frame_type type,
					uint64_t address);
struct jfr_stack *jfr_constants_stack(struct jfr_constants *constants,
				      const struct jfr_frame *frames, size_t depth, bool truncated);
struct jfr_stack *jfr_constants_variant(struct jfr_constants *constants, struct jfr_stack *base,
					uint32_t leaf_offset);
struct jfr_thread *jfr_constants_thread(struct jfr_constants *constants, uint32_t tid,
					const char *name, uint32_t pid, const char *process_name);

/*
 * Gives a module or thread this key: 0, -ENOMEM, or -EEXIST if another has it. A key is free again
 * only once a whole chunk has gone without it, by when the JDK has forgotten it.
 */
int jfr_constants_claim_key(struct jfr_constants *constants, struct jfr_constant *constant,
			    uint32_t key);

/* Takes the keys away from all stacks and methods. */
void jfr_constants_forget_counted_keys(struct jfr_constants *constants);

#endif

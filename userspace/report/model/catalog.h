/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The distinct strings, functions, stacks and threads of everything that a report reads, each
 * under a small id, whatever key each chunk gave it. Id 0 means none.
 */
#ifndef JFRPROF_REPORT_MODEL_CATALOG_H
#define JFRPROF_REPORT_MODEL_CATALOG_H

#include "base/intern.h"
#include "jfr/stack_tally.h"

/* Longer names are cut. */
#define CATALOG_MAX_NAME 4096
/* Stands for the frames that a truncated stack lacks. */
#define CATALOG_CUT_ROOT "[truncated]"

enum code_origin {
	ORIGIN_PROGRAM,
	ORIGIN_LIBRARY,
	ORIGIN_KERNEL,
	ORIGIN_JIT,
	ORIGIN_PYTHON,
	ORIGIN_NONE, /* a frame that the report made up, such as "[no stack]" */
};

extern const char *const code_origin_names[ORIGIN_NONE + 1];

/* The members of these three are string ids unless noted. They are hashed as bytes. */
struct catalog_module {
	uint32_t name, path, build_id;
	uint32_t unused;
	uint64_t code_address, code_offset,
		code_size; /* numbers, of its first executable segment */
};

/* A frame. Where a report goes by line or by address, one function of a program has many. */
struct catalog_function {
	uint32_t name;
	uint32_t module;     /* a module's id; 0 for a Java method */
	uint32_t origin;     /* enum code_origin */
	uint32_t is_inlined; /* into the next frame of its stack */
	/* Each is 0 if it is unknown, or finer than the report goes. */
	uint32_t file;
	uint32_t line, start_line; /* numbers */
	uint32_t variant; /* tells it from others of its name and module, such as overloads */
	uint64_t address; /* in its module, as linked */

	/* The catalog fills these in. */
	uint32_t label;	     /* what is shown for it: NAME, or NAME (FILE:LINE) */
	uint32_t long_label; /* the same, with its variant after NAME */
	uint32_t twin; /* the id of the same function, not inlined and with no variant; or 0 */
	uint32_t unused;
};

struct catalog_thread {
	uint32_t name, process_name;
	uint32_t tid, pid; /* numbers */
};

struct catalog_stack {
	uint32_t depth; /* at least 1 */
	uint32_t truncated;
	uint32_t functions[]; /* leaf first */
};

struct catalog {
	struct intern strings, modules, functions, threads, stacks;
	struct map variants; /* module << 32 | name -> its one variant, or UINT32_MAX for several */
	/* Set when memory ran out and an id of 0 was returned, so that callers can check once. */
	bool failed;
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/*
 * Every name enters here, and is kept as valid UTF-8 with control characters spelt out ("\x1b"),
 * so that no output can steer a terminal or break a line. "" has id 0.
 */
uint32_t catalog_add_string(struct catalog *catalog, const char *text);
/* 0 if it has not been added. */
uint32_t catalog_find_string(const struct catalog *catalog, const char *text);
uint32_t catalog_add_module(struct catalog *catalog, struct catalog_module module);
uint32_t catalog_add_function(struct catalog *catalog, struct catalog_function function);
uint32_t catalog_add_thread(struct catalog *catalog, struct catalog_thread thread);
uint32_t catalog_add_stack(struct catalog *catalog, const struct catalog_stack *stack);

/* @stack under a made-up root called @name, which is a string's id. */
uint32_t catalog_add_root(struct catalog *catalog, uint32_t stack, uint32_t name);
/* Where @stack is all the kernel's, this has the one frame "[kernel]". */
uint32_t catalog_add_without_kernel(struct catalog *catalog, uint32_t stack);

/* What these return is valid until the next addition. Only functions and stacks have no id 0. */
const char *catalog_string(const struct catalog *catalog, uint32_t id);
const struct catalog_module *catalog_module(const struct catalog *catalog, uint32_t id);
const struct catalog_thread *catalog_thread(const struct catalog *catalog, uint32_t id);

static inline const struct catalog_function *catalog_function(const struct catalog *catalog,
							      uint32_t id)
{
	return intern_key(&catalog->functions, id);
}

static inline const struct catalog_stack *catalog_stack(const struct catalog *catalog, uint32_t id)
{
	return intern_key(&catalog->stacks, id);
}

/* Whether the function has a variant, and another of its name has been seen. */
bool catalog_is_overloaded(const struct catalog *catalog, uint32_t id);

/* The id under which a function is added up, whether it was inlined or not. */
static inline uint32_t catalog_ranked_function(const struct catalog *catalog, uint32_t id)
{
	return catalog_is_overloaded(catalog, id) ? id : catalog_function(catalog, id)->twin ?: id;
}

const char *catalog_function_name(const struct catalog *catalog, uint32_t function);
const char *catalog_function_label(const struct catalog *catalog, uint32_t function);
const char *catalog_function_module(const struct catalog *catalog, uint32_t function);

/* How many frames at the leaf end of @stack are not user code. */
uint32_t catalog_first_user_frame(const struct catalog *catalog, const struct catalog_stack *stack);

enum jfr_stack_verdict catalog_stack_verdict(const struct catalog *catalog, uint32_t stack);

#endif

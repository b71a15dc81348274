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
	ORIGIN_NONE, /* a frame that the report made up, such as "[no stack]" */
};

/* The members of these three are string ids unless noted. They are hashed as bytes. */
struct catalog_module {
	uint32_t name, path, build_id;
};

struct catalog_function {
	uint32_t name;
	uint32_t module; /* a module's id; 0 for a Java method */
	uint32_t origin; /* enum code_origin */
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
uint32_t catalog_add_module(struct catalog *catalog, struct catalog_module module);
uint32_t catalog_add_function(struct catalog *catalog, struct catalog_function function);
uint32_t catalog_add_thread(struct catalog *catalog, struct catalog_thread thread);
uint32_t catalog_add_stack(struct catalog *catalog, const struct catalog_stack *stack);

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

const char *catalog_function_name(const struct catalog *catalog, uint32_t function);
const char *catalog_function_module(const struct catalog *catalog, uint32_t function);

/* How many frames at the leaf end of @stack are not user code. */
uint32_t catalog_first_user_frame(const struct catalog *catalog, const struct catalog_stack *stack);

enum jfr_stack_verdict catalog_stack_verdict(const struct catalog *catalog, uint32_t stack);

#endif

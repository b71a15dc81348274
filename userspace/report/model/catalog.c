// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/catalog.h"

#include <stdio.h>

#include "base/escape.h"

const char *const code_origin_names[] = {
	[ORIGIN_PROGRAM] = "program", [ORIGIN_LIBRARY] = "library", [ORIGIN_KERNEL] = "kernel",
	[ORIGIN_JIT] = "jit",	      [ORIGIN_PYTHON] = "python",   [ORIGIN_NONE] = "label",
};

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){
		.strings = INTERN_INIT(MEM_REPORT),
		.modules = INTERN_INIT(MEM_REPORT),
		.functions = INTERN_INIT(MEM_REPORT),
		.threads = INTERN_INIT(MEM_REPORT),
		.stacks = INTERN_INIT(MEM_REPORT),
		.variants = MAP_INIT(MEM_REPORT),
	};
}

void catalog_free(struct catalog *catalog)
{
	intern_free(&catalog->strings);
	intern_free(&catalog->modules);
	intern_free(&catalog->functions);
	intern_free(&catalog->threads);
	intern_free(&catalog->stacks);
	map_free(&catalog->variants);
}

static uint32_t add(struct catalog *catalog, struct intern *table, const void *key, size_t size)
{
	uint32_t id = intern_add(table, key, size, NULL);

	catalog->failed |= !id;
	return id;
}

uint32_t catalog_add_string(struct catalog *catalog, const char *text)
{
	char safe[CATALOG_MAX_NAME + 1];
	size_t size = escape_text(safe, sizeof(safe), text, KEEP_ALL_PLANES);

	return size ? add(catalog, &catalog->strings, safe, size) : 0;
}

uint32_t catalog_find_string(const struct catalog *catalog, const char *text)
{
	char safe[CATALOG_MAX_NAME + 1];

	return intern_find(&catalog->strings, safe,
			   escape_text(safe, sizeof(safe), text, KEEP_ALL_PLANES));
}

uint32_t catalog_add_module(struct catalog *catalog, struct catalog_module module)
{
	return add(catalog, &catalog->modules, &module, sizeof(module));
}

static uint32_t add_label(struct catalog *catalog, const struct catalog_function *function,
			  uint32_t variant)
{
	const char *file = basename(catalog_string(catalog, function->file));
	char label[CATALOG_MAX_NAME + 1];
	bool names_file = function->origin == ORIGIN_PYTHON && *file;
	int length;

	if (!function->line && !variant && !names_file)
		return function->name;
	length =
		snprintf(label, sizeof(label), "%.3500s%.300s",
			 catalog_string(catalog, function->name), catalog_string(catalog, variant));
	if (function->line)
		snprintf(label + length, sizeof(label) - length, " (%.255s%s%u)", file,
			 *file ? ":" : "line ", function->line);
	else if (names_file)
		snprintf(label + length, sizeof(label) - length, " (%.255s)", file);
	return catalog_add_string(catalog, label);
}

static uint64_t family_of(const struct catalog_function *function)
{
	return (uint64_t)function->module << 32 | function->name;
}

static void note_variant(struct catalog *catalog, const struct catalog_function *function)
{
	struct map_slot *known = map_insert(&catalog->variants, family_of(function));

	catalog->failed |= !known;
	if (known)
		known->value = !known->value || known->value == function->variant ?
				       function->variant :
				       UINT32_MAX;
}

uint32_t catalog_add_function(struct catalog *catalog, struct catalog_function function)
{
	struct catalog_function twin;

	function.label = function.long_label = add_label(catalog, &function, 0);
	function.twin = 0;
	twin = function;
	twin.is_inlined = twin.variant = 0;
	if (function.is_inlined || function.variant)
		function.twin = add(catalog, &catalog->functions, &twin, sizeof(twin));
	if (function.variant) {
		function.long_label = add_label(catalog, &function, function.variant);
		note_variant(catalog, &function);
	}
	return add(catalog, &catalog->functions, &function, sizeof(function));
}

bool catalog_is_overloaded(const struct catalog *catalog, uint32_t id)
{
	const struct catalog_function *function = catalog_function(catalog, id);
	const struct map_slot *known =
		function->variant ? map_find(&catalog->variants, family_of(function)) : NULL;

	return known && known->value == UINT32_MAX;
}

uint32_t catalog_add_thread(struct catalog *catalog, struct catalog_thread thread)
{
	return add(catalog, &catalog->threads, &thread, sizeof(thread));
}

uint32_t catalog_add_stack(struct catalog *catalog, const struct catalog_stack *stack)
{
	return add(catalog, &catalog->stacks, stack,
		   sizeof(*stack) + stack->depth * sizeof(*stack->functions));
}

static uint32_t made_up_function(struct catalog *catalog, uint32_t name)
{
	return catalog_add_function(
		catalog, (struct catalog_function){ .name = name, .origin = ORIGIN_NONE });
}

/* A copy with room for two more frames, or NULL. */
static struct catalog_stack *copy_stack(struct catalog *catalog, uint32_t id)
{
	size_t size = intern_key_size(&catalog->stacks, id);
	struct catalog_stack *copy = mem_alloc(MEM_REPORT, size + 2 * sizeof(uint32_t));

	catalog->failed |= !copy;
	return copy ? memcpy(copy, catalog_stack(catalog, id), size) : NULL;
}

static uint32_t add_copy(struct catalog *catalog, struct catalog_stack *copy)
{
	uint32_t id = catalog_add_stack(catalog, copy);

	mem_free(MEM_REPORT, copy);
	return id;
}

uint32_t catalog_add_root(struct catalog *catalog, uint32_t id, uint32_t name)
{
	struct catalog_stack *stack = copy_stack(catalog, id);

	if (!stack)
		return 0;
	if (stack->truncated)
		stack->functions[stack->depth++] =
			made_up_function(catalog, catalog_add_string(catalog, CATALOG_CUT_ROOT));
	stack->truncated = false;
	stack->functions[stack->depth++] =
		made_up_function(catalog, name ?: catalog_add_string(catalog, "[unnamed]"));
	return add_copy(catalog, stack);
}

uint32_t catalog_add_without_kernel(struct catalog *catalog, uint32_t id)
{
	struct catalog_stack *stack = copy_stack(catalog, id);
	uint32_t kept = 0;

	if (!stack)
		return 0;
	for (uint32_t i = 0; i < stack->depth; i++)
		if (catalog_function(catalog, stack->functions[i])->origin != ORIGIN_KERNEL)
			stack->functions[kept++] = stack->functions[i];
	if (!kept)
		stack->functions[kept++] =
			made_up_function(catalog, catalog_add_string(catalog, "[kernel]"));
	stack->depth = kept;
	return add_copy(catalog, stack);
}

const char *catalog_string(const struct catalog *catalog, uint32_t id)
{
	return id ? intern_key(&catalog->strings, id) : "";
}

const struct catalog_module *catalog_module(const struct catalog *catalog, uint32_t id)
{
	static const struct catalog_module none;

	return id ? intern_key(&catalog->modules, id) : &none;
}

const struct catalog_thread *catalog_thread(const struct catalog *catalog, uint32_t id)
{
	static const struct catalog_thread none;

	return id ? intern_key(&catalog->threads, id) : &none;
}

const char *catalog_function_name(const struct catalog *catalog, uint32_t function)
{
	return catalog_string(catalog, catalog_function(catalog, function)->name);
}

const char *catalog_function_label(const struct catalog *catalog, uint32_t function)
{
	const struct catalog_function *entry = catalog_function(catalog, function);

	return catalog_string(catalog, catalog_is_overloaded(catalog, function) ?
					       entry->long_label :
					       entry->label);
}

const char *catalog_function_module(const struct catalog *catalog, uint32_t function)
{
	uint32_t module = catalog_function(catalog, function)->module;

	return catalog_string(catalog, catalog_module(catalog, module)->name);
}

static bool is_user_code(const struct catalog *catalog, uint32_t function)
{
	enum code_origin origin = catalog_function(catalog, function)->origin;

	return origin != ORIGIN_KERNEL && origin != ORIGIN_NONE;
}

uint32_t catalog_first_user_frame(const struct catalog *catalog, const struct catalog_stack *stack)
{
	uint32_t frame = 0;

	while (frame < stack->depth && !is_user_code(catalog, stack->functions[frame]))
		frame++;
	return frame;
}

enum jfr_stack_verdict catalog_stack_verdict(const struct catalog *catalog, uint32_t id)
{
	const struct catalog_stack *stack = catalog_stack(catalog, id);

	return jfr_stack_verdict(stack->truncated,
				 is_user_code(catalog, stack->functions[stack->depth - 1]));
}

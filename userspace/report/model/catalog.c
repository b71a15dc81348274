// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/catalog.h"

#include <stdio.h>

#include "base/escape.h"

void catalog_init(struct catalog *catalog)
{
	*catalog = (struct catalog){
		.strings = INTERN_INIT(MEM_REPORT),
		.modules = INTERN_INIT(MEM_REPORT),
		.functions = INTERN_INIT(MEM_REPORT),
		.threads = INTERN_INIT(MEM_REPORT),
		.stacks = INTERN_INIT(MEM_REPORT),
	};
}

void catalog_free(struct catalog *catalog)
{
	intern_free(&catalog->strings);
	intern_free(&catalog->modules);
	intern_free(&catalog->functions);
	intern_free(&catalog->threads);
	intern_free(&catalog->stacks);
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

uint32_t catalog_add_module(struct catalog *catalog, struct catalog_module module)
{
	return add(catalog, &catalog->modules, &module, sizeof(module));
}

static uint32_t add_label(struct catalog *catalog, const struct catalog_function *function)
{
	const char *name = catalog_string(catalog, function->name);
	const char *file = basename(catalog_string(catalog, function->file));
	char label[CATALOG_MAX_NAME + 1];

	if (!function->line)
		return function->name;
	snprintf(label, sizeof(label), "%.3800s (%.255s%s%u)", name, file, *file ? ":" : "line ",
		 function->line);
	return catalog_add_string(catalog, label);
}

uint32_t catalog_add_function(struct catalog *catalog, struct catalog_function function)
{
	struct catalog_function twin;

	function.label = add_label(catalog, &function);
	function.twin = 0;
	twin = function;
	twin.is_inlined = false;
	if (function.is_inlined)
		function.twin = add(catalog, &catalog->functions, &twin, sizeof(twin));
	return add(catalog, &catalog->functions, &function, sizeof(function));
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
	return catalog_string(catalog, catalog_function(catalog, function)->label);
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

// SPDX-License-Identifier: GPL-2.0-or-later
/* How functions, stacks and tables look in a text report. */
#include "base/macros.h"
#include "report/formats/text.h"

#define BRIEF_MIN_FRAMES 2
#define BRIEF_WIDTH 72
#define USUAL_FRAMES 24

void text_add_function(const struct catalog *catalog, uint32_t function, struct buffer *lines)
{
	const char *name = catalog_function_label(catalog, function);
	const char *module = catalog_function_module(catalog, function);
	size_t length = strlen(module);

	/* A stripped function is already called "module+0x...", and Python's label has its file. */
	if (!length || (!strncmp(name, module, length) && name[length] == '+') ||
	    catalog_function(catalog, function)->origin == ORIGIN_PYTHON)
		buffer_printf(lines, "%s", name);
	else if (catalog_function(catalog, function)->origin == ORIGIN_KERNEL &&
		 strcmp(module, "kernel"))
		buffer_printf(lines, "%s (kernel module %s)", name, module);
	else
		buffer_printf(lines, "%s (%s)", name, module);
	if (catalog_function(catalog, function)->is_inlined)
		buffer_printf(lines, ", inlined");
}

/* What is inlined within a library, or from a language's own, says little on one line. */
static bool is_minor(const struct catalog *catalog, uint32_t id)
{
	static const char *const prefixes[] = { "std::", "__", "core::", "alloc::", "hashbrown::" };
	const struct catalog_function *function = catalog_function(catalog, id);
	const char *name = catalog_string(catalog, function->name);

	name += strspn(name, "<&");
	for (size_t i = 0; i < ARRAY_SIZE(prefixes) && function->is_inlined; i++)
		if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
			return true;
	return function->is_inlined && function->origin == ORIGIN_LIBRARY;
}

/* The top of a stack is much the same for all waits, so start at the program's own code. */
static uint32_t telling_frame(const struct catalog *catalog, const struct catalog_stack *stack)
{
	uint32_t user = catalog_first_user_frame(catalog, stack);

	for (uint32_t frame = user; frame < stack->depth; frame++)
		if (catalog_function(catalog, stack->functions[frame])->origin == ORIGIN_PYTHON)
			return frame;
	for (uint32_t frame = user, callee = stack->depth; frame < stack->depth; frame++) {
		if (is_minor(catalog, stack->functions[frame]))
			continue;
		if (catalog_function(catalog, stack->functions[frame])->origin == ORIGIN_PROGRAM)
			return MIN(callee, frame);
		callee = frame;
	}
	return user < stack->depth ? user : 0;
}

void text_add_brief_stack(const struct catalog *catalog, uint32_t id, uint32_t first_frame,
			  struct buffer *lines)
{
	const struct catalog_stack *stack = catalog_stack(catalog, id);
	uint32_t first = MAX(telling_frame(catalog, stack), first_frame);
	size_t start = lines->size;

	for (uint32_t i = first, shown = 0; i < stack->depth; i++) {
		const char *name = catalog_function_label(catalog, stack->functions[i]);

		if (is_minor(catalog, stack->functions[i]))
			continue;
		if (shown >= BRIEF_MIN_FRAMES && lines->size - start + strlen(name) > BRIEF_WIDTH)
			break;
		buffer_printf(lines, "%s%s", shown++ ? " < " : "", name);
	}
	buffer_printf(lines, "\n");
}

void text_add_frames(const struct report *report, const struct catalog_stack *stack,
		     const char *indent, struct buffer *lines)
{
	const struct catalog *catalog = report->profile->catalog;
	uint32_t shown = catalog_first_user_frame(catalog, stack) + USUAL_FRAMES;

	/* Inlined frames come on top of that number. */
	for (uint32_t i = 0; i < MIN(shown, stack->depth); i++)
		shown += catalog_function(catalog, stack->functions[i])->is_inlined;
	if (report->top == SIZE_MAX || shown >= stack->depth - 1)
		shown = stack->depth;
	for (uint32_t i = 0; i < shown; i++) {
		buffer_printf(lines, "%s", i ? indent : "");
		text_add_function(catalog, stack->functions[i], lines);
		buffer_printf(lines, "\n");
	}
	if (shown < stack->depth)
		buffer_printf(lines, "%s... %u more frames\n", indent, stack->depth - shown);
	if (stack->truncated)
		buffer_printf(lines, "%s" CATALOG_CUT_ROOT "\n", indent);
}

void text_add_stack(const struct report *report, uint32_t stack, const char *indent,
		    struct buffer *lines)
{
	const struct catalog *catalog = report->profile->catalog;

	if (text_is_brief(report))
		text_add_brief_stack(catalog, stack, 0, lines);
	else
		text_add_frames(report, catalog_stack(catalog, stack), indent, lines);
}

void text_add_thread(const struct profile *profile, uint32_t id, struct buffer *lines)
{
	const struct catalog *catalog = profile->catalog;
	const struct catalog_thread *thread = catalog_thread(catalog, id);
	const char *title = history_title(&profile->history, catalog, id);

	buffer_printf(lines, "%s (%u%s%s%s)", catalog_string(catalog, thread->name), thread->tid,
		      *title ? ", \"" : "", title, *title ? "\"" : "");
}

void text_end_thread_row(const struct profile *profile, uint32_t id, struct buffer *lines)
{
	const struct catalog *catalog = profile->catalog;
	const struct catalog_thread *thread = catalog_thread(catalog, id);
	const char *title = history_title(&profile->history, catalog, id);

	buffer_printf(lines, "%u\t%u\t%s", thread->pid, thread->tid,
		      catalog_string(catalog, thread->name));
	if (*title || (thread->process_name && thread->process_name != thread->name))
		buffer_printf(lines, " (%s)",
			      *title ? title : catalog_string(catalog, thread->process_name));
	buffer_printf(lines, "\n");
}

size_t text_rows(const struct report *report, size_t count)
{
	return MIN(count, report->top);
}

int text_print_rows(const struct report *report, FILE *out, const char *alignment,
		    struct buffer *lines, size_t count)
{
	if (!text_is_brief(report)) {
		fputc('\n', out);
		if (count > report->top)
			buffer_printf(lines, "... %s more; --top all shows them\n",
				      as_count(count - report->top).text);
	}
	return table_print(out, alignment, lines);
}

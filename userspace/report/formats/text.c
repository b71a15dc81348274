// SPDX-License-Identifier: GPL-2.0-or-later
/* The frame of a text report: its head, its sections, and how stacks and tables look. */
#include "report/formats/text.h"

#include "base/macros.h"

#define BRIEF_MIN_FRAMES 2
#define BRIEF_WIDTH 72
#define USUAL_FRAMES 24

void text_add_function(const struct catalog *catalog, uint32_t function, struct buffer *lines)
{
	const char *name = catalog_function_name(catalog, function);
	const char *module = catalog_function_module(catalog, function);
	size_t length = strlen(module);

	/* A stripped function is already called "module+0x...". */
	if (!length || (!strncmp(name, module, length) && name[length] == '+'))
		buffer_printf(lines, "%s", name);
	else if (catalog_function(catalog, function)->origin == ORIGIN_KERNEL &&
		 strcmp(module, "kernel"))
		buffer_printf(lines, "%s (kernel module %s)", name, module);
	else
		buffer_printf(lines, "%s (%s)", name, module);
}

/* The top of a stack is much the same for all waits, so start at the program's own code. */
static uint32_t telling_frame(const struct catalog *catalog, const struct catalog_stack *stack)
{
	uint32_t user = catalog_first_user_frame(catalog, stack);

	for (uint32_t frame = user; frame < stack->depth; frame++)
		if (catalog_function(catalog, stack->functions[frame])->origin == ORIGIN_PROGRAM)
			return frame > user ? frame - 1 : frame;
	return user < stack->depth ? user : 0;
}

static void add_brief_stack(const struct catalog *catalog, const struct catalog_stack *stack,
			    struct buffer *lines)
{
	uint32_t first = telling_frame(catalog, stack);
	size_t start = lines->size;

	for (uint32_t i = first; i < stack->depth; i++) {
		const char *name = catalog_function_name(catalog, stack->functions[i]);

		if (i >= first + BRIEF_MIN_FRAMES &&
		    lines->size - start + strlen(name) > BRIEF_WIDTH)
			break;
		buffer_printf(lines, "%s%s", i > first ? " < " : "", name);
	}
	buffer_printf(lines, "\n");
}

static void add_frames(const struct report *report, const struct catalog_stack *stack,
		       const char *indent, struct buffer *lines)
{
	const struct catalog *catalog = report->profile->catalog;
	uint32_t shown = catalog_first_user_frame(catalog, stack) + USUAL_FRAMES;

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
		buffer_printf(lines, "%s[truncated]\n", indent);
}

void text_add_stack(const struct report *report, uint32_t stack, const char *indent,
		    struct buffer *lines)
{
	const struct catalog *catalog = report->profile->catalog;

	if (text_is_brief(report))
		add_brief_stack(catalog, catalog_stack(catalog, stack), lines);
	else
		add_frames(report, catalog_stack(catalog, stack), indent, lines);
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

static int print_head(const struct report *report, const struct profile *profile,
		      const char *heading, uint32_t title, FILE *out)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	fprintf(out, "%s%s\n", heading, catalog_string(profile->catalog, title));
	describe_recording(profile, &lines);
	describe_quality(profile, report->view, &lines);
	return table_print(out, "ll", &lines);
}

static int print_incidents(const struct report *report, FILE *out)
{
	const struct catalog *catalog = report->profile->catalog;
	const struct facts *facts = &report->profile->facts;
	size_t kept = MIN(facts->incident_count, FACTS_MAX_INCIDENTS);
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	if (!kept)
		return 0;
	fprintf(out, "\nIncidents");
	if (kept < facts->incident_count)
		fprintf(out, ": %zu of %s are shown", kept, as_count(facts->incident_count).text);
	fputc('\n', out);
	for (size_t i = 0; i < kept; i++) {
		const struct incident *incident = &facts->incidents[i];

		buffer_printf(&lines, "at %s\t%s\n",
			      as_duration(MAX(incident->time_ns - facts->start_ns, 0)).text,
			      catalog_string(catalog, incident->text));
		if (incident->stack) {
			buffer_printf(&lines, "\t  ");
			add_frames(report, catalog_stack(catalog, incident->stack), "\t  ", &lines);
		}
	}
	return table_print(out, "ll", &lines);
}

static int print_section(const struct report *report, enum view view, FILE *out)
{
	fputc('\n', out);
	if (view == VIEW_MEMORY)
		return text_print_memory(report, out);
	return (report->baseline ? text_print_diff : text_print_view)(report, view, out);
}

static int print_summary(const struct report *report, FILE *out)
{
	struct buffer missing = BUFFER_INIT(MEM_REPORT);
	int err = print_incidents(report, out);

	for (enum view view = 0; view < VIEW_SUMMARY && !err; view++) {
		const char *emptiness = describe_emptiness(report, view);

		if (!emptiness)
			err = print_section(report, view, out);
		else if (view != VIEW_MEMORY)
			buffer_printf(&missing, "%s\t%s\n", view_table[view].name, emptiness);
	}
	if (missing.size)
		fputs("\nEmpty views\n", out);
	return table_print(out, "ll", &missing) ?: err;
}

int report_write_text(const struct report *report, FILE *out)
{
	const char *emptiness;
	int err = 0;

	if (report->baseline)
		err = print_head(report, report->baseline, "Before: ", report->baseline_title, out);
	if (!err)
		err = print_head(report, report->profile, report->baseline ? "After: " : "",
				 report->title, out);
	if (err)
		return err;
	if (report->view == VIEW_SUMMARY)
		return print_summary(report, out);
	emptiness = describe_emptiness(report, report->view);
	if (!emptiness)
		return print_section(report, report->view, out);
	fprintf(out, "\n%s\n", emptiness);
	return 0;
}

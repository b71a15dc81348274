// SPDX-License-Identifier: GPL-2.0-or-later
/* The memory view: the targets' memory, and what the profiler itself used. */
#include "report/formats/text.h"

static void add_figure(bool is_known, struct phrase figure, struct buffer *lines)
{
	buffer_printf(lines, "%s\t", is_known ? figure.text : "-");
}

static void add_gauge(const struct gauge *gauge, const struct gauge *before, const char *name,
		      struct buffer *lines)
{
	/* With a baseline, its last reading takes the place of the first. */
	uint64_t first = before ? before->last : gauge->first;
	bool has_first = (before ?: gauge)->readings, has_last = gauge->readings;

	if (!has_first && !has_last)
		return;
	add_figure(has_first, as_bytes(first), lines);
	add_figure(has_last, as_bytes(gauge->last), lines);
	add_figure(has_first && has_last, as_change(VIEW_MEMORY, gauge->last - first), lines);
	add_figure(has_last, as_bytes(gauge->peak), lines);
	buffer_printf(lines, "%s\n", name);
}

static const struct gauge *find_category(const struct facts *facts, uint32_t name)
{
	static const struct gauge unread;

	for (size_t i = 0; i < facts->own_count; i++)
		if (facts->own[i].name == name)
			return &facts->own[i];
	return &unread;
}

int text_print_memory(const struct report *report, FILE *out)
{
	const struct facts *before = report->baseline ? &report->baseline->facts : NULL;
	const struct facts *facts = &report->profile->facts;
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	fputs(text_is_brief(report) ? "Memory\n" : "Memory\n\n", out);
	buffer_printf(&lines, "%s\tCHANGE\tPEAK\tOF\n", before ? "BEFORE\tAFTER" : "FIRST\tLAST");
	add_gauge(&facts->resident, before ? &before->resident : NULL, "the targets, resident",
		  &lines);
	add_gauge(&facts->live_heap, before ? &before->live_heap : NULL,
		  "the targets, allocated and not freed (estimated)", &lines);
	add_gauge(&facts->own_total, before ? &before->own_total : NULL,
		  facts->from_jvm ? "the JVM, in total" : "the profiler, in total", &lines);
	for (size_t i = 0; i < facts->own_count && !text_is_brief(report); i++) {
		const struct gauge *gauge = &facts->own[i];
		char name[128];

		snprintf(name, sizeof(name), "  %s",
			 catalog_string(report->profile->catalog, gauge->name));
		add_gauge(gauge, before ? find_category(before, gauge->name) : NULL, name, &lines);
	}
	return table_print(out, "rrrrl", &lines);
}

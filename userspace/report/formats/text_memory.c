// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The memory view: the targets' memory, and what the profiler itself used. And the tables
 * that the views of leaks and of resident pages have beside their stacks.
 */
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
	if (facts->unmeasured.count && facts->live_heap.readings && !facts->live_heap.peak)
		buffer_printf(&lines,
			      "-\t-\t-\t-\tthe targets, allocated and not freed: not measured\n");
	else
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

int text_print_processes(const struct report *report, FILE *out)
{
	const struct memory_findings *memory = &report->profile->memory;
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	if (!memory->processes.count)
		return 0;
	buffer_printf(&lines, "ANONYMOUS\tCHANGE\tFILE\tCHANGE\tSHARED\tCHANGE\tPID\tPROCESS\n");
	for (size_t i = 0; i < text_rows(report, memory->processes.count); i++) {
		const struct process_size *process = &memory->processes.items[i];

		for (enum page_kind kind = 0; kind < PAGE_KIND_COUNT; kind++)
			buffer_printf(&lines, "%s\t%s\t", as_bytes(process->bytes[kind]).text,
				      as_change(VIEW_MEMORY, process_growth(process, kind)).text);
		buffer_printf(&lines, "%u\t%s%s\n", process->pid,
			      catalog_string(report->profile->catalog, process->name),
			      process->ending ? ", ended" : "");
	}
	return text_print_rows(report, out, "rrrrrrrl", &lines, memory->processes.count);
}

int text_print_unknown_leaks(const struct report *report, FILE *out)
{
	const struct memory_findings *memory = &report->profile->memory;
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	if (!memory->unknown_leaks.count)
		return 0;
	buffer_printf(&lines, "BYTES\tUNSEEN FREES\tSTACK\n");
	for (size_t i = 0; i < text_rows(report, memory->unknown_leaks.count); i++) {
		const struct unknown_leak *leak = &memory->unknown_leaks.items[i];

		buffer_printf(&lines, "unknown\t%s\t", as_count(leak->unseen_frees).text);
		text_add_stack(report, leak->stack, "\t\t  ", &lines);
	}
	return text_print_rows(report, out, "rrl", &lines, memory->unknown_leaks.count);
}

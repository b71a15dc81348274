// SPDX-License-Identifier: GPL-2.0-or-later
/* The collapsed format: "root;...;leaf VALUE", sorted, each line once. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "report/formats/report.h"

struct line {
	uint32_t stack;
	enum page_kind pages; /* resident ones that are not anonymous get a leaf of their own */
	uint64_t value, baseline_value;
};

static const char *ending_of(const struct catalog_function *function)
{
	return function->origin == ORIGIN_KERNEL ? "_[k]" : function->is_inlined ? "_[i]" : "";
}

static int compare_frames(const struct catalog *catalog, uint32_t left, uint32_t right)
{
	const struct catalog_function *a = catalog_function(catalog, left);
	const struct catalog_function *b = catalog_function(catalog, right);

	return strcmp(catalog_function_label(catalog, left), catalog_function_label(catalog, right)) ?:
		       strcmp(ending_of(a), ending_of(b));
}

/* Where a truncated stack sorts beside one that is not. */
static int compare_cut_root(const struct catalog *catalog, const struct catalog_stack *whole)
{
	return strcmp(CATALOG_CUT_ROOT, catalog_function_name(catalog, whole->functions[whole->depth - 1])) ?:
		       1;
}

/* Stacks that differ only in their modules print alike, and compare equal. */
static int compare_lines(const void *left, const void *right, void *catalog)
{
	const struct catalog_stack *a = catalog_stack(catalog, ((const struct line *)left)->stack);
	const struct catalog_stack *b = catalog_stack(catalog, ((const struct line *)right)->stack);
	uint32_t i = a->depth, j = b->depth;
	int order = 0;

	if (a->truncated != b->truncated)
		return a->truncated ? compare_cut_root(catalog, b) : -compare_cut_root(catalog, a);
	while (i && j && !order)
		if (a->functions[--i] != b->functions[--j])
			order = compare_frames(catalog, a->functions[i], b->functions[j]);
	return order			 ?:
		       (i > 0) - (j > 0) ?:
					   (int)((const struct line *)left)->pages -
			       (int)((const struct line *)right)->pages;
}

static void write_frame(const struct catalog *catalog, uint32_t function, FILE *out)
{
	/* Rust has semicolons in names such as [u8; 4]. */
	for (const char *c = catalog_function_label(catalog, function); *c; c++)
		putc_unlocked(*c == ';' ? ':' : *c, out);
	fputs(ending_of(catalog_function(catalog, function)), out);
}

static void write_line(const struct report *report, const struct line *line, FILE *out)
{
	const struct catalog_stack *stack = catalog_stack(report->profile->catalog, line->stack);

	if (stack->truncated)
		fputs(CATALOG_CUT_ROOT ";", out);
	for (uint32_t i = stack->depth; i--;) {
		write_frame(report->profile->catalog, stack->functions[i], out);
		putc_unlocked(i || line->pages ? ';' : ' ', out);
	}
	if (line->pages)
		fprintf(out, "[%s] ", page_kind_names[line->pages]);
	if (report->baseline)
		fprintf(out, "%" PRIu64 " ", line->baseline_value);
	fprintf(out, "%" PRIu64 "\n", line->value);
}

static size_t lines_per_stack(enum view view)
{
	return view == VIEW_RESIDENT ? PAGE_KIND_COUNT : 1;
}

static void add_values(const struct profile *profile, enum view view, bool is_baseline,
		       struct line *lines)
{
	for (size_t i = 0; i < profile_cell_count(profile); i++) {
		struct cell cell = profile_cell(profile, i);
		enum page_kind pages = PAGES_ANONYMOUS;
		struct line *line;

		if (cell.key.view != view)
			continue;
		if (view == VIEW_RESIDENT)
			pages = page_kind_of(catalog_string(profile->catalog, cell.key.label));
		line = &lines[(cell.key.stack - 1) * lines_per_stack(view) + pages];
		line->pages = pages;
		line->stack = cell.key.stack;
		*(is_baseline ? &line->baseline_value : &line->value) +=
			view == VIEW_CPU ? cell.amount.count : cell.amount.weight;
	}
}

int report_write_collapsed(const struct report *report, FILE *out)
{
	struct catalog *catalog = report->profile->catalog;
	size_t room = intern_count(&catalog->stacks) * lines_per_stack(report->view), count = 0;
	struct line *lines = mem_calloc(MEM_REPORT, room + 1, sizeof(*lines));

	if (!lines)
		return -ENOMEM;
	add_values(report->profile, report->view, false, lines);
	if (report->baseline)
		add_values(report->baseline, report->view, true, lines);
	for (size_t i = 0; i < room; i++)
		if (lines[i].value || lines[i].baseline_value)
			lines[count++] = lines[i];
	qsort_r(lines, count, sizeof(*lines), compare_lines, catalog);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 == count || compare_lines(&lines[i], &lines[i + 1], catalog)) {
			write_line(report, &lines[i], out);
			continue;
		}
		lines[i + 1].value += lines[i].value;
		lines[i + 1].baseline_value += lines[i].baseline_value;
	}
	mem_free(MEM_REPORT, lines);
	return 0;
}

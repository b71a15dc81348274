// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/events.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

const char *const page_kind_names[PAGE_KIND_COUNT] = {
	[PAGES_ANONYMOUS] = JFR_PAGES_ANONYMOUS,
	[PAGES_FILE] = JFR_PAGES_FILE,
	[PAGES_SHARED] = JFR_PAGES_SHARED,
};

enum page_kind page_kind_of(const char *label)
{
	enum page_kind kind = PAGE_KIND_COUNT - 1;

	while (kind && strncmp(label, page_kind_names[kind], strlen(page_kind_names[kind])))
		kind--;
	return kind;
}

void memory_findings_free(struct memory_findings *memory)
{
	array_free(&memory->processes, MEM_REPORT);
	array_free(&memory->unknown_leaks, MEM_REPORT);
}

static int by_growth(const void *left, const void *right)
{
	const struct process_size *a = left, *b = right;

	return COMPARE(process_growth(b, PAGES_ANONYMOUS), process_growth(a, PAGES_ANONYMOUS)) ?:
		       COMPARE(a->pid, b->pid);
}

static int by_stack(const void *left, const void *right)
{
	const struct unknown_leak *a = left, *b = right;

	return COMPARE(a->stack, b->stack);
}

static int by_unseen_frees(const void *left, const void *right)
{
	const struct unknown_leak *a = left, *b = right;

	return COMPARE(b->unseen_frees, a->unseen_frees) ?: by_stack(a, b);
}

void memory_findings_settle(struct memory_findings *memory)
{
	struct unknown_leak *leaks = memory->unknown_leaks.items;
	size_t kept = 1;

	if (memory->processes.count)
		qsort(memory->processes.items, memory->processes.count, sizeof(struct process_size),
		      by_growth);
	if (!memory->unknown_leaks.count)
		return;
	qsort(leaks, memory->unknown_leaks.count, sizeof(*leaks), by_stack);
	for (size_t i = 1; i < memory->unknown_leaks.count; i++) {
		if (leaks[i].stack == leaks[kept - 1].stack)
			leaks[kept - 1].unseen_frees += leaks[i].unseen_frees;
		else
			leaks[kept++] = leaks[i];
	}
	memory->unknown_leaks.count = kept;
	qsort(leaks, kept, sizeof(*leaks), by_unseen_frees);
}

void memory_series_add(struct memory_series *series, struct memory_point point, int64_t from_ns,
		       int64_t to_ns)
{
	int64_t part_ns = (to_ns - from_ns) / MEMORY_SERIES_POINTS + 1;
	int64_t part = MIN(MAX(point.time_ns - from_ns, 0) / part_ns, MEMORY_SERIES_POINTS - 1);

	if (point.time_ns >= series->points[part].time_ns)
		series->points[part] = point;
}

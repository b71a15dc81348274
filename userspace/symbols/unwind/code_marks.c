// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_marks.h"

#include <errno.h>

/* A byte's mark is one of these two, or the id of the shape at the instruction that starts there. */
#define MARK_NONE 0
#define MARK_INSIDE 0x7fff
#define MARK_TENTATIVE 0x8000

#define MAX_TENTATIVE 65536

/* An extra mark behind each gap ends its last instruction. */
static size_t nr_marks(const struct code_gap *gap)
{
	return gap->range.end - gap->range.start + 1UL;
}

int code_marks_init(struct code_marks *marks, const struct code_gap *gaps, size_t nr_gaps)
{
	size_t total = 0;

	*marks = (struct code_marks){
		.gaps = gaps,
		.nr_gaps = nr_gaps,
		.marks = mem_calloc(MEM_UNWIND_TABLES, nr_gaps, sizeof(*marks->marks)),
		.shapes = INTERN_INIT(MEM_UNWIND_TABLES),
	};
	if (!marks->marks)
		return -ENOMEM;
	for (size_t i = 0; i < nr_gaps; i++)
		total += nr_marks(&gaps[i]);
	marks->marks[0] = mem_calloc(MEM_UNWIND_TABLES, total, sizeof(uint16_t));
	if (!marks->marks[0])
		return -ENOMEM;
	for (size_t i = 1; i < nr_gaps; i++)
		marks->marks[i] = marks->marks[i - 1] + nr_marks(&gaps[i - 1]);
	return 0;
}

void code_marks_free(struct code_marks *marks)
{
	if (marks->marks)
		mem_free(MEM_UNWIND_TABLES, marks->marks[0]);
	mem_free(MEM_UNWIND_TABLES, marks->marks);
	intern_free(&marks->shapes);
	array_free(&marks->tentative, MEM_UNWIND_TABLES);
}

bool code_marks_find(struct code_marks *marks, uint32_t offset, struct code_place *place)
{
	size_t low = 0, high = marks->nr_gaps, at = marks->last_gap;
	const struct code_gap *gaps = marks->gaps;

	while (offset < gaps[at].range.start || offset >= gaps[at].range.end) {
		if (offset < gaps[at].range.start)
			high = at;
		else
			low = at + 1;
		if (low >= high)
			return false;
		at = low + (high - low) / 2;
	}
	marks->last_gap = at;
	place->code = gaps[at].code + (offset - gaps[at].range.start);
	place->mark = marks->marks[at] + (offset - gaps[at].range.start);
	place->left = gaps[at].range.end - offset;
	return true;
}

bool code_place_is_marked(const struct code_place *place)
{
	return *place->mark != MARK_NONE;
}

bool code_place_is_tentative(const struct code_place *place)
{
	return *place->mark & MARK_TENTATIVE;
}

const struct frame_shape *code_marks_shape(const struct code_marks *marks,
					   const struct code_place *place)
{
	uint16_t id = *place->mark & ~MARK_TENTATIVE;

	return id == MARK_NONE || id == MARK_INSIDE ? NULL : intern_key(&marks->shapes, id);
}

bool code_marks_set(struct code_marks *marks, const struct code_place *place, unsigned int length,
		    const struct frame_shape *shape)
{
	uint16_t **entry;
	uint32_t id;

	for (unsigned int i = 1; i < length; i++) {
		if (place->mark[i] != MARK_NONE)
			return false;
	}
	if (intern_count(&marks->shapes) < MARK_INSIDE - 1)
		id = intern_add(&marks->shapes, shape, sizeof(*shape), NULL);
	else
		id = intern_find(&marks->shapes, shape, sizeof(*shape));
	if (!id || marks->tentative.count == MAX_TENTATIVE)
		return false;
	entry = array_push(&marks->tentative, MEM_UNWIND_TABLES);
	if (!entry)
		return false;
	*entry = place->mark;
	place->mark[0] = id | MARK_TENTATIVE;
	for (unsigned int i = 1; i < length; i++)
		place->mark[i] = MARK_INSIDE;
	return true;
}

void code_marks_undo(struct code_marks *marks, size_t count)
{
	while (marks->tentative.count > count) {
		uint16_t *mark = marks->tentative.items[--marks->tentative.count];

		do
			*mark++ = MARK_NONE;
		while (*mark == MARK_INSIDE);
	}
}

void code_marks_commit(struct code_marks *marks)
{
	while (marks->tentative.count)
		*marks->tentative.items[--marks->tentative.count] &= ~MARK_TENTATIVE;
}

static void patch_gap(const struct code_marks *marks, size_t gap, struct table_builder *builder)
{
	const struct code_range range = marks->gaps[gap].range;
	struct code_range run = { range.start, range.start };
	struct jfrprof_unwind_rule rule = { 0 };

	for (; run.end <= range.end; run.end++) {
		uint16_t id = marks->marks[gap][run.end - range.start];
		struct jfrprof_unwind_rule next = { 0 };

		if (id == MARK_INSIDE)
			continue;
		if (id != MARK_NONE)
			next = frame_shape_rule(intern_key(&marks->shapes, id));
		if (!memcmp(&next, &rule, sizeof(rule)))
			continue;
		if (rule.kind != JFRPROF_RULE_NONE)
			table_builder_patch(builder, run, &rule);
		rule = next;
		run.start = run.end;
	}
}

void code_marks_patch(const struct code_marks *marks, struct table_builder *builder)
{
	for (size_t gap = 0; gap < marks->nr_gaps; gap++)
		patch_gap(marks, gap, builder);
}

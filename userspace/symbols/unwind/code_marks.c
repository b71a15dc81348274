// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_marks.h"

#include <errno.h>

#define MARK_NONE 0
#define MARK_ID (MARK_INSIDE - 1)
/* Repeats a mark in each quarter of a 64-bit word. */
#define FOUR_MARKS 0x0001000100010001ULL

#define MAX_TENTATIVE (1u << 18)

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

bool code_marks_seek(struct code_marks *marks, uint32_t offset)
{
	size_t low = 0, high = marks->nr_gaps, at = marks->last_gap;
	const struct code_gap *gaps = marks->gaps;

	if (offset < gaps[0].range.start || offset >= gaps[high - 1].range.end)
		return false;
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
	return true;
}

const struct frame_shape *code_marks_shape(const struct code_marks *marks,
					   const struct code_place *place)
{
	uint16_t id = *place->mark & ~MARK_TENTATIVE;

	return id == MARK_NONE || (id & MARK_INSIDE) ? NULL : intern_key(&marks->shapes, id);
}

/* Returns 0 past the limit. */
static uint16_t shape_id(struct code_marks *marks, const struct frame_shape *shape)
{
	if (marks->last_id && !memcmp(shape, &marks->last_shape, sizeof(*shape)))
		return marks->last_id;
	marks->last_shape = *shape;
	if (intern_count(&marks->shapes) < MARK_ID)
		marks->last_id = intern_add(&marks->shapes, shape, sizeof(*shape), NULL);
	else
		marks->last_id = intern_find(&marks->shapes, shape, sizeof(*shape));
	return marks->last_id;
}

bool code_marks_set(struct code_marks *marks, const struct code_place *place, unsigned int length,
		    const struct frame_shape *shape)
{
	uint16_t id = shape_id(marks, shape);

	if (!id || marks->tentative.count == MAX_TENTATIVE ||
	    array_reserve(&marks->tentative, marks->tentative.count + 1, MEM_UNWIND_TABLES))
		return false;
	marks->tentative.items[marks->tentative.count++] = place->mark;
	place->mark[0] = id | MARK_TENTATIVE;
	for (unsigned int i = 1; i < length; i++) {
		if (place->mark[i] != MARK_NONE)
			return false;
		place->mark[i] = id | MARK_INSIDE;
	}
	return true;
}

void code_marks_undo(struct code_marks *marks, size_t count)
{
	while (marks->tentative.count > count) {
		uint16_t *mark = marks->tentative.items[--marks->tentative.count];

		do
			*mark++ = MARK_NONE;
		while (*mark & MARK_INSIDE);
	}
}

void code_marks_commit(struct code_marks *marks)
{
	while (marks->tentative.count)
		*marks->tentative.items[--marks->tentative.count] &= ~MARK_TENTATIVE;
}

size_t code_place_run_length(const struct code_place *place)
{
	uint64_t id = *place->mark & MARK_ID, four;
	size_t length = 0;

	for (; length + 4 <= place->left; length += 4) {
		memcpy(&four, place->mark + length, sizeof(four));
		if ((four & MARK_ID * FOUR_MARKS) != id * FOUR_MARKS)
			break;
	}
	while (length < place->left && (place->mark[length] & MARK_ID) == id)
		length++;
	return length;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame shape at each instruction of the code that is being followed, with a way to undo. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_MARKS_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_MARKS_H

#include "base/intern.h"
#include "symbols/elf/elf_contents.h"
#include "symbols/x86_64/frame_shape.h"

/* A byte's mark is 0, or the id of the shape at its instruction with at most one of these. */
#define MARK_INSIDE 0x4000 /* not the instruction's first byte */
#define MARK_TENTATIVE 0x8000

struct code_marks {
	const struct code_gap *gaps;
	size_t nr_gaps;
	size_t last_gap;  /* where the previous search ended */
	uint16_t **marks; /* for each gap, one for each byte */
	struct intern shapes;
	struct frame_shape last_shape; /* the last that was marked */
	uint16_t last_id;	       /* its id, or 0 */
	ARRAY(uint16_t *) tentative;   /* the instructions marked since the last commit */
};

struct code_place {
	const uint8_t *code;
	size_t left; /* to the end of the gap */
	uint16_t *mark;
};

/* Returns 0 or -ENOMEM; free @marks in either case. */
int code_marks_init(struct code_marks *marks, const struct code_gap *gaps, size_t nr_gaps);
void code_marks_free(struct code_marks *marks);

/* Sets last_gap to the gap that holds @offset, if there is one. */
bool code_marks_seek(struct code_marks *marks, uint32_t offset);

/* Returns false outside the gaps. */
static inline bool code_marks_find(struct code_marks *marks, uint32_t offset,
				   struct code_place *place)
{
	const struct code_gap *gap = &marks->gaps[marks->last_gap];

	if (offset < gap->range.start || offset >= gap->range.end) {
		if (!code_marks_seek(marks, offset))
			return false;
		gap = &marks->gaps[marks->last_gap];
	}
	place->code = gap->code + (offset - gap->range.start);
	place->mark = marks->marks[marks->last_gap] + (offset - gap->range.start);
	place->left = gap->range.end - offset;
	return true;
}

static inline bool code_place_is_marked(const struct code_place *place)
{
	return *place->mark;
}

static inline bool code_place_is_tentative(const struct code_place *place)
{
	return *place->mark & MARK_TENTATIVE;
}

/* NULL unless a marked instruction starts at @place. Valid until the next code_marks_set(). */
const struct frame_shape *code_marks_shape(const struct code_marks *marks,
					   const struct code_place *place);

/* Marks an instruction tentatively. If it overlaps another, or past a limit, returns false: undo. */
bool code_marks_set(struct code_marks *marks, const struct code_place *place, unsigned int length,
		    const struct frame_shape *shape);

/* Leaves the first @count tentative marks. */
void code_marks_undo(struct code_marks *marks, size_t count);
void code_marks_commit(struct code_marks *marks);

/* How far from @place on the code has the same shape, or none. No mark may be tentative. */
size_t code_place_run_length(const struct code_place *place);

#endif

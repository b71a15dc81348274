/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame shape at each instruction of the code that is being followed, with a way to undo. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_MARKS_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_MARKS_H

#include "symbols/unwind/code_flow.h"
#include "symbols/x86_64/frame_shape.h"

struct code_marks {
	const struct code_gap *gaps;
	size_t nr_gaps;
	size_t last_gap;  /* where the previous search ended */
	uint16_t **marks; /* for each gap, one for each byte */
	struct intern shapes;
	ARRAY(uint16_t *) tentative; /* the instructions marked since the last commit */
};

struct code_place {
	const uint8_t *code;
	size_t left; /* to the end of the gap */
	uint16_t *mark;
};

/* Returns 0 or -ENOMEM; free @marks in either case. */
int code_marks_init(struct code_marks *marks, const struct code_gap *gaps, size_t nr_gaps);
void code_marks_free(struct code_marks *marks);

/* Returns false outside the gaps. */
bool code_marks_find(struct code_marks *marks, uint32_t offset, struct code_place *place);

bool code_place_is_marked(const struct code_place *place);
bool code_place_is_tentative(const struct code_place *place);

/* NULL unless a marked instruction starts at @place. Valid until the next code_marks_set(). */
const struct frame_shape *code_marks_shape(const struct code_marks *marks,
					   const struct code_place *place);

/* Marks an instruction tentatively. Returns false if it overlaps another, or past a limit. */
bool code_marks_set(struct code_marks *marks, const struct code_place *place, unsigned int length,
		    const struct frame_shape *shape);

/* Leaves the first @count tentative marks. */
void code_marks_undo(struct code_marks *marks, size_t count);
void code_marks_commit(struct code_marks *marks);

void code_marks_patch(const struct code_marks *marks, struct table_builder *builder);

#endif

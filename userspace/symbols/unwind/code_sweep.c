// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/code_sweep.h"

#include <errno.h>

#include "symbols/x86_64/abi.h"
#include "symbols/x86_64/haskell.h"

struct sweep {
	struct code_search *search;
	struct code_marks *marks;
	struct code_flow *flow;
};

/* Code that nothing is known to lead to. */
struct orphan {
	uint32_t offset;
	struct instruction first;
	struct frame_shape last_switch; /* has no height if there was none */
};

typedef bool try_orphan_fn(struct code_flow *flow, const struct orphan *orphan);

static bool try_as_haskell(struct code_flow *flow, const struct orphan *orphan)
{
	return code_flow_try(flow, orphan->offset, FRAME_SHAPE_OF_HASKELL);
}

/* One that is reached through a pointer. */
static bool try_as_function(struct code_flow *flow, const struct orphan *orphan)
{
	struct frame_shape shape = FRAME_SHAPE_AT_ENTRY;

	/* This is where glibc's clone() leaves off its CFI. */
	if (orphan->first.kind == INSTRUCTION_SYSCALL)
		shape.flags = SHAPE_BEFORE_CLONE;
	return code_flow_try(flow, orphan->offset, shape);
}

/* As a case of the last switch, or as any part of a function that keeps a frame pointer. */
static bool try_within_frame(struct code_flow *flow, const struct orphan *orphan)
{
	return (orphan->last_switch.height &&
		code_flow_try(flow, orphan->offset, orphan->last_switch)) ||
	       code_flow_try(flow, orphan->offset, frame_shape_guess_frame_pointer());
}

/* Whether the code after @instruction is worth a try, though the code before it was none. */
static bool may_precede_orphan(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_RETURN ||
	       instruction->kind == INSTRUCTION_TRAP || instruction->kind == INSTRUCTION_CALL ||
	       instruction->kind == INSTRUCTION_BP_FROM_SP;
}

static void note_switch(const struct frame_shape *shape, struct frame_shape *last)
{
	if (shape && (shape->flags & SHAPE_AT_SWITCH)) {
		*last = *shape;
		last->flags &= ~SHAPE_AT_SWITCH;
	}
}

/* Whether the @length bytes at @offset, which have one shape, end by starting a frame. */
static bool end_in_prologue(const struct sweep *sweep, uint32_t offset, size_t length)
{
	struct instruction last;
	struct code_place place;
	const struct frame_shape *shape = NULL;

	while (!shape && length && code_marks_find(sweep->marks, offset + --length, &place))
		shape = code_marks_shape(sweep->marks, &place);
	return shape && frame_shape_is_empty(shape) &&
	       code_search_decode(sweep->search, &place, &last) &&
	       (last.kind == INSTRUCTION_PUSH || last.kind == INSTRUCTION_ADD_TO_SP);
}

static void sweep_gap(const struct sweep *sweep, struct code_range range, try_orphan_fn *try_orphan)
{
	struct orphan orphan = { 0 };
	struct code_place place;
	bool may_start = true;

	for (uint64_t offset = range.start; offset < range.end && sweep->search->steps_left &&
					    code_marks_find(sweep->marks, offset, &place);) {
		orphan.offset = offset;
		if (code_place_is_marked(&place)) {
			size_t length = code_place_run_length(&place);

			/* A switch has no cases in the next function. */
			if (orphan.last_switch.height && end_in_prologue(sweep, offset, length))
				orphan.last_switch.height = 0;
			note_switch(code_marks_shape(sweep->marks, &place), &orphan.last_switch);
			may_start = true;
			offset += length;
		} else if (!code_search_decode(sweep->search, &place, &orphan.first)) {
			/* Data. Whatever code follows it will be aligned. */
			offset += ABI_DATA_ALIGNMENT - offset % ABI_DATA_ALIGNMENT;
			may_start = true;
		} else if (orphan.first.kind == INSTRUCTION_PADDING) {
			offset += orphan.first.length;
		} else if (!may_start || orphan.first.kind == INSTRUCTION_TRAP ||
			   !try_orphan(sweep->flow, &orphan)) {
			may_start = may_precede_orphan(&orphan.first);
			offset += orphan.first.length;
		}
	}
}

static void sweep_window(const struct sweep *sweep, try_orphan_fn *try_orphan)
{
	for (size_t i = 0; i < sweep->marks->nr_gaps; i++)
		sweep_gap(sweep, sweep->marks->gaps[i].range, try_orphan);
}

int code_sweep(struct code_search *search, struct code_marks *window)
{
	const struct sweep sweep = { search, window, code_flow_create(search, window) };

	if (!sweep.flow)
		return -ENOMEM;
	code_flow_follow_leads(sweep.flow);
	for (size_t i = 0; i < window->nr_gaps && !search->has_haskell; i++)
		search->has_haskell = haskell_is_in(&window->gaps[i]);
	if (search->has_haskell)
		sweep_window(&sweep, try_as_haskell);
	/* A function's own jumps know more than a guess, so every function is looked for first. */
	sweep_window(&sweep, try_as_function);
	sweep_window(&sweep, try_within_frame);
	code_flow_free(sweep.flow);
	return 0;
}

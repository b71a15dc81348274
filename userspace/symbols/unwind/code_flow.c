// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The unit of work is a stretch: all that can be reached from one instruction without passing a
 * call, which might never return. A stretch is tried with an assumed frame shape, and is taken
 * back whole if anything in it contradicts that: a return that leaves something on the stack, or
 * two paths that meet with different shapes.
 *
 * Unless something is sure to lead to the stretch, not being contradicted is too little. It, or
 * the code after one of its calls, must also prove the shape, by returning or by joining code
 * whose shape is known.
 */
#include "symbols/unwind/code_flow.h"

#include "base/macros.h"
#include "symbols/unwind/code_marks.h"
#include "symbols/x86_64/abi.h"

/* About two seconds' work. What has not been reached by then has no rule. */
#define MAX_INSTRUCTIONS (4u << 20)
#define MAX_STRETCHES_IN_PROOF 256

enum lead {
	LEAD_NONE,
	LEAD_SURE,	    /* it is called, is the entry point, or follows a call that returns */
	LEAD_ADDRESS_TAKEN, /* it is a function if its calls have the ABI's alignment */
	LEAD_AFTER_CALL,    /* of `callee`, which may or may not return */
};

struct path {
	uint32_t offset;
	struct frame_shape shape;
	enum lead lead;
	uint32_t function;
	uint32_t callee; /* 0 if unknown */
};

struct findings {
	bool proved;
	bool returns;
	bool has_tail_call; /* through a pointer */
	bool has_aligned_call, has_misaligned_call;
};

struct flow {
	struct table_builder *builder;
	const struct code_entries *entries;
	struct code_marks marks;
	struct map returning_functions;
	size_t instructions_left;
	unsigned int stretches_left;
	ARRAY(struct path) waiting;  /* stretches still to try */
	ARRAY(struct path) branches; /* of the stretch that is being followed */
	struct findings found;	     /* likewise */
};

enum outcome {
	GOES_ON,
	ENDS,
	CONTRADICTED
};

static enum outcome ends_if(bool consistent)
{
	return consistent ? ENDS : CONTRADICTED;
}

static bool decode(struct flow *flow, const struct code_place *place,
		   struct instruction *instruction)
{
	if (!flow->instructions_left)
		return false;
	flow->instructions_left--;
	return instruction_decode(place->code, place->left, instruction);
}

static void add_waiting(struct flow *flow, struct path path)
{
	struct path *slot = array_push(&flow->waiting, MEM_UNWIND_TABLES);

	if (slot)
		*slot = path;
}

static bool add_branch(struct flow *flow, struct path path, uint32_t offset)
{
	struct path *slot = array_push(&flow->branches, MEM_UNWIND_TABLES);

	path.offset = offset;
	if (slot)
		*slot = path;
	return slot;
}

static struct path function_at(uint32_t offset, enum lead lead)
{
	return (struct path){ offset, FRAME_SHAPE_AT_ENTRY, lead, offset, 0 };
}

static bool joins_described_code(struct flow *flow, const struct path *path)
{
	struct jfrprof_unwind_rule rule = table_builder_rule_at(flow->builder, path->offset);

	/* A stub has no rows to compare with, but a jump to one is a tail call. */
	if (rule.kind == JFRPROF_RULE_NONE)
		return frame_shape_is_empty(&path->shape);
	flow->found.proved = true;
	return frame_shape_fits(&path->shape, &rule);
}

static bool joins_marked_code(struct flow *flow, const struct path *path,
			      const struct code_place *place)
{
	const struct frame_shape *shape = code_marks_shape(&flow->marks, place);

	/* A loop agrees with itself whatever was assumed. */
	flow->found.proved |= !code_place_is_tentative(place);
	return shape && frame_shapes_agree(&path->shape, shape);
}

/* A known function has its own shape, whatever the code that jumps or falls into it did. */
static bool enters_other_function(struct flow *flow, const struct path *path)
{
	if (path->offset == path->function || !map_find(&flow->entries->functions, path->offset))
		return false;
	flow->found.proved |= frame_shape_is_empty(&path->shape);
	return true;
}

static void follow_call(struct flow *flow, struct path next, const struct instruction *instruction,
			uint32_t target)
{
	if (next.shape.height % ABI_CALL_ALIGNMENT && !(next.shape.flags & SHAPE_HAS_FRAME_POINTER))
		flow->found.has_misaligned_call = true;
	else
		flow->found.has_aligned_call = true;
	/* A compiler cannot know that a pointer in a register leads nowhere. */
	next.lead = instruction->reg == INSTRUCTION_NO_REGISTER ? LEAD_AFTER_CALL : LEAD_SURE;
	next.callee = target;
	add_waiting(flow, next);
	/* The callee goes on top, so that it is known by then whether it returns. */
	if (target)
		add_waiting(flow, function_at(target, LEAD_SURE));
}

/* @next is the path as it would go on after @instruction. */
static enum outcome follow_control(struct flow *flow, const struct path *next,
				   const struct instruction *instruction)
{
	uint32_t target = instruction->is_relative ? next->offset + instruction->amount : 0;

	switch (instruction->kind) {
	case INSTRUCTION_ADDRESS:
		add_waiting(flow, function_at(target, LEAD_ADDRESS_TAKEN));
		return GOES_ON;
	case INSTRUCTION_CALL:
		follow_call(flow, *next, instruction, target);
		return ENDS;
	case INSTRUCTION_BRANCH:
		return add_branch(flow, *next, target) ? GOES_ON : CONTRADICTED;
	case INSTRUCTION_JUMP:
		flow->found.returns |= frame_shape_is_empty(&next->shape);
		flow->found.has_tail_call |= !target && frame_shape_is_empty(&next->shape);
		return ends_if(!target || add_branch(flow, *next, target));
	case INSTRUCTION_RETURN:
		flow->found.proved = true;
		flow->found.returns = true;
		return ends_if(frame_shape_is_empty(&next->shape));
	case INSTRUCTION_TRAP:
		return ENDS;
	default:
		return GOES_ON;
	}
}

/* Only code that keeps a frame pointer does these, and all such frames look alike. */
static bool makes_or_leaves_frame(const struct instruction *instruction,
				  const struct frame_shape *after)
{
	return instruction->kind == INSTRUCTION_LEAVE ||
	       instruction->kind == INSTRUCTION_SP_FROM_BP ||
	       (instruction->kind == INSTRUCTION_BP_FROM_SP &&
		(after->flags & SHAPE_HAS_FRAME_POINTER));
}

static enum outcome follow_instruction(struct flow *flow, struct path *path)
{
	bool is_outermost = path->shape.flags & SHAPE_OUTERMOST;
	struct instruction instruction;
	enum shape_change change;
	struct code_place place;

	if (!code_marks_find(&flow->marks, path->offset, &place))
		return ends_if(is_outermost || joins_described_code(flow, path));
	if (enters_other_function(flow, path))
		return ENDS;
	if (code_place_is_marked(&place))
		return ends_if(is_outermost || joins_marked_code(flow, path, &place));
	if (!decode(flow, &place, &instruction) ||
	    !code_marks_set(&flow->marks, &place, instruction.length, &path->shape))
		return CONTRADICTED;
	change = frame_shape_apply(&path->shape, &instruction);
	if (change != SHAPE_KNOWN)
		return ends_if(change == SHAPE_UNKNOWN);
	flow->found.proved |= makes_or_leaves_frame(&instruction, &path->shape);
	path->offset += instruction.length;
	return follow_control(flow, path, &instruction);
}

static bool follow_stretch(struct flow *flow, const struct path *start)
{
	enum outcome outcome;

	flow->found = (struct findings){ 0 };
	flow->branches.count = 0;
	outcome = ends_if(add_branch(flow, *start, start->offset));
	while (outcome == ENDS && flow->branches.count) {
		struct path path = flow->branches.items[--flow->branches.count];

		do
			outcome = follow_instruction(flow, &path);
		while (outcome == GOES_ON);
	}
	/* Taking down exactly the assumed frame is as good as returning. */
	flow->found.proved |= flow->found.has_tail_call && !frame_shape_is_empty(&start->shape);
	return outcome == ENDS;
}

static bool needs_no_proof(const struct flow *flow, const struct path *start)
{
	switch (start->lead) {
	case LEAD_SURE:
		return true;
	case LEAD_ADDRESS_TAKEN:
		return flow->found.has_aligned_call && !flow->found.has_misaligned_call;
	case LEAD_AFTER_CALL:
		/* Entry code can prove nothing, having no caller. */
		return (start->shape.flags & SHAPE_OUTERMOST) ||
		       (map_find(&flow->returning_functions, start->callee) &&
			(!flow->found.has_misaligned_call ||
			 start->shape.height % ABI_CALL_ALIGNMENT));
	default:
		return false;
	}
}

static bool try_stretch(struct flow *flow, struct path start);

/* Looks for the proof beyond the calls that have been waiting since there were @first. */
static bool prove_by_sequel(struct flow *flow, size_t first)
{
	/* With nothing on the stack, falling into the next function would pass for a proof. */
	if (flow->found.has_misaligned_call)
		return false;
	for (size_t i = first, end = flow->waiting.count; i < end; i++) {
		struct path sequel = flow->waiting.items[i];

		sequel.lead = LEAD_NONE;
		if (sequel.offset != sequel.function && try_stretch(flow, sequel))
			return true;
	}
	return false;
}

static bool try_stretch(struct flow *flow, struct path start)
{
	size_t nr_waiting = flow->waiting.count, nr_marks = flow->marks.tentative.count;
	struct code_place place;

	if (!flow->stretches_left || !code_marks_find(&flow->marks, start.offset, &place))
		return false;
	flow->stretches_left--;
	if (follow_stretch(flow, &start) && (flow->found.proved || needs_no_proof(flow, &start) ||
					     prove_by_sequel(flow, nr_waiting)))
		return true;
	code_marks_undo(&flow->marks, nr_marks);
	flow->waiting.count = nr_waiting;
	return false;
}

static bool settle(struct flow *flow, struct path start)
{
	flow->stretches_left = MAX_STRETCHES_IN_PROOF;
	if (!try_stretch(flow, start))
		return false;
	code_marks_commit(&flow->marks);
	if (flow->found.returns && start.function)
		map_insert(&flow->returning_functions, start.function);
	return true;
}

/* Tries @start, and then everything that it leads to. */
static bool explore(struct flow *flow, struct path start)
{
	if (!settle(flow, start))
		return false;
	while (flow->waiting.count)
		settle(flow, flow->waiting.items[--flow->waiting.count]);
	return true;
}

/*
 * Code that nothing leads to is a function reached through a pointer, or a case of the last
 * switch. If it starts with a system call, it is where glibc's clone() leaves off its CFI.
 */
static bool explore_orphan(struct flow *flow, uint32_t offset, const struct instruction *first,
			   const struct frame_shape *last_switch)
{
	struct path path = function_at(offset, LEAD_NONE);

	if (first->kind == INSTRUCTION_SYSCALL)
		path.shape.flags = SHAPE_BEFORE_CLONE;
	if (explore(flow, path))
		return true;
	path.shape = *last_switch;
	return last_switch->height && explore(flow, path);
}

static bool may_end_flow(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_RETURN ||
	       instruction->kind == INSTRUCTION_TRAP || instruction->kind == INSTRUCTION_CALL;
}

static void note_switch(struct flow *flow, const struct code_place *place, struct frame_shape *last)
{
	const struct frame_shape *shape = code_marks_shape(&flow->marks, place);
	struct instruction instruction;

	if (shape && !frame_shape_is_empty(shape) &&
	    instruction_may_be_indirect_jump(place->code, place->left) &&
	    decode(flow, place, &instruction) && instruction.kind == INSTRUCTION_JUMP &&
	    !instruction.is_relative)
		*last = *shape;
}

static void sweep_gap(struct flow *flow, struct code_range range)
{
	struct frame_shape last_switch = { 0 };
	struct instruction instruction;
	struct code_place place;
	bool may_start = true;

	for (uint64_t offset = range.start; offset < range.end && flow->instructions_left &&
					    code_marks_find(&flow->marks, offset, &place);) {
		if (code_place_is_marked(&place)) {
			note_switch(flow, &place, &last_switch);
			may_start = true;
			offset++;
		} else if (!decode(flow, &place, &instruction)) {
			/* Data. Whatever code follows it will be aligned. */
			offset += ABI_FUNCTION_ALIGNMENT - offset % ABI_FUNCTION_ALIGNMENT;
			may_start = true;
		} else if (instruction.kind == INSTRUCTION_PADDING) {
			offset += instruction.length;
		} else if (!may_start || instruction.kind == INSTRUCTION_TRAP ||
			   !explore_orphan(flow, offset, &instruction, &last_switch)) {
			may_start = may_end_flow(&instruction);
			offset += instruction.length;
		}
	}
}

void code_flow_add_rules(struct table_builder *builder, const struct code_gap *gaps, size_t nr_gaps,
			 const struct code_entries *entries)
{
	struct path entry = function_at(entries->process, LEAD_SURE);
	struct flow flow = {
		.builder = builder,
		.entries = entries,
		.returning_functions = MAP_INIT(MEM_UNWIND_TABLES),
		.instructions_left = MAX_INSTRUCTIONS,
	};

	entry.shape = (struct frame_shape){ .flags = SHAPE_OUTERMOST };
	if (code_marks_init(&flow.marks, gaps, nr_gaps)) {
		builder->out_of_memory = true;
	} else {
		explore(&flow, entry);
		map_for_each(function, &entries->functions)
			explore(&flow, function_at(function->key, LEAD_SURE));
		for (size_t i = 0; i < nr_gaps; i++)
			sweep_gap(&flow, gaps[i].range);
		code_marks_patch(&flow.marks, builder);
	}
	code_marks_free(&flow.marks);
	map_free(&flow.returning_functions);
	array_free(&flow.waiting, MEM_UNWIND_TABLES);
	array_free(&flow.branches, MEM_UNWIND_TABLES);
}

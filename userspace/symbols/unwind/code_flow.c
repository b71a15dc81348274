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
 *
 * Only one window of the code is at hand. A jump out of it, and unproved code after a call,
 * are deferred to a second round, by which time most of the file has its rules.
 */
#include "symbols/unwind/code_flow.h"

#include <stdlib.h>

#include "base/macros.h"
#include "symbols/x86_64/abi.h"

/* Following an instruction is one step, and this many if the decoder has to be asked. */
#define DECODER_STEPS 8
#define REMEMBERED_FAILURES 4096
#define STRETCHES_IN_LONG_FAILURE 32
#define MAX_DEAD_END_INSTRUCTIONS 6
#define CALLS_THAT_PROVE_RETURN 8
#define MAX_FATAL_CALLEES 65536
#define RETURNS_AGAINST_ONE_END 256
#define MAX_DEFERRED (1u << 18)
#define MAX_STRETCHES_IN_PROOF 2048

enum lead {
	LEAD_NONE,
	LEAD_SURE,	    /* it is called, is the entry point, or follows a call that returns */
	LEAD_ADDRESS_TAKEN, /* it is a function if its calls have the ABI's alignment */
	LEAD_AFTER_CALL,    /* of `callee`, which may or may not return */
};

struct code_path {
	uint32_t offset;
	struct frame_shape shape;
	enum lead lead;
	uint32_t function;
	uint32_t callee; /* 0 if unknown */
};

struct findings {
	bool proved;
	bool has_tail_call; /* through a pointer, or out of the window */
	bool has_aligned_call, has_misaligned_call;
};

struct code_flow {
	struct code_search *search;
	struct code_marks *marks;
	unsigned int stretches_left;
	unsigned int
		depth;	/* calls between the stretch that is being settled and the sequel at hand */
	enum lead lead; /* to the stretch that is being settled */
	/* Long sequels that proved nothing, which each stretch before them would follow again. */
	uint32_t failures[REMEMBERED_FAILURES];
	ARRAY(struct code_path) waiting;  /* stretches still to try */
	ARRAY(uint32_t) returning;	  /* functions that the tentative stretches leave */
	ARRAY(struct code_path) branches; /* of the stretch that is being followed */
	uint32_t stretch_start;		  /* likewise */
	struct findings found;		  /* likewise */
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

bool code_search_decode(struct code_search *search, const struct code_place *place,
			struct instruction *instruction)
{
	if (!search->steps_left)
		return false;
	if (instruction_cache_find(search->instructions, place->code, place->left, instruction)) {
		search->steps_left--;
		return true;
	}
	search->steps_left -= MIN(search->steps_left, DECODER_STEPS);
	return instruction_cache_add(search->instructions, place->code, place->left, instruction);
}

static bool is_target(const struct code_flow *flow, uint32_t offset, unsigned int facts)
{
	return code_targets_get(&flow->search->targets, offset) & facts;
}

static void add_waiting(struct code_flow *flow, struct code_path path)
{
	struct code_path *slot = array_push(&flow->waiting, MEM_UNWIND_TABLES);

	if (slot)
		*slot = path;
}

static bool add_branch(struct code_flow *flow, struct code_path path, uint32_t offset)
{
	struct code_path *slot = array_push(&flow->branches, MEM_UNWIND_TABLES);

	path.offset = offset;
	if (slot)
		*slot = path;
	return slot;
}

static struct code_path function_at(uint32_t offset, enum lead lead)
{
	return (struct code_path){ offset, FRAME_SHAPE_AT_ENTRY, lead, offset, 0 };
}

static int compare_with_range(const void *offset, const void *range)
{
	const struct code_range *code = range;
	uint32_t at = *(const uint32_t *)offset;

	return (at >= code->end) - (at < code->start);
}

static bool is_undescribed(const struct code_flow *flow, uint32_t offset)
{
	return bsearch(&offset, flow->search->undescribed, flow->search->nr_undescribed,
		       sizeof(struct code_range), compare_with_range);
}

/* Whether @callee has yet to be seen to return. */
static bool may_be_fatal(const struct code_flow *flow, uint32_t callee)
{
	return map_find(&flow->search->never_return, callee) ||
	       (!is_target(flow, callee, TARGET_RETURNS) && is_undescribed(flow, callee));
}

/* Code that only reports a failure never uses its frame, so its shape bears nothing out. */
static bool is_dead_end(const struct code_flow *flow, uint32_t offset)
{
	struct instruction instruction;
	struct code_place place;

	for (int i = 0; i < MAX_DEAD_END_INSTRUCTIONS; i++) {
		if (!code_marks_find(flow->marks, offset, &place) ||
		    !code_search_decode(flow->search, &place, &instruction))
			break;
		offset += instruction.length;
		if (instruction.kind == INSTRUCTION_TRAP)
			return true;
		if (instruction.kind == INSTRUCTION_CALL)
			return instruction.is_relative &&
			       may_be_fatal(flow, offset + instruction.amount);
		if (instruction.kind != INSTRUCTION_PLAIN &&
		    instruction.kind != INSTRUCTION_ADDRESS &&
		    instruction.kind != INSTRUCTION_COPY_SP &&
		    instruction.kind != INSTRUCTION_SET_AX)
			break;
	}
	return false;
}

static bool leaves_window(struct code_flow *flow, struct code_path path)
{
	struct jfrprof_unwind_rule rule = table_builder_rule_at(flow->search->builder, path.offset);

	/* An earlier window can have only guessed at a function's cold part, so that is no judge. */
	if (!flow->search->is_second_round && !frame_shape_is_empty(&path.shape) &&
	    is_undescribed(flow, path.offset))
		rule.kind = JFRPROF_RULE_NONE;
	if (rule.kind != JFRPROF_RULE_NONE) {
		flow->found.proved = true;
		return frame_shape_fits(&path.shape, &rule);
	}
	flow->found.has_tail_call |= frame_shape_is_empty(&path.shape);
	/* A stub has no rows, but a jump to one is a tail call. Nor has the way out of Haskell. */
	if (!is_undescribed(flow, path.offset))
		return frame_shape_is_empty(&path.shape) || (path.shape.flags & SHAPE_HASKELL);
	if (is_target(flow, path.offset, TARGET_CALLED | TARGET_NAMED)) {
		flow->found.proved = true;
		return frame_shape_is_empty(&path.shape);
	}
	path.lead = LEAD_SURE;
	add_waiting(flow, path);
	return true;
}

static bool joins_marked_code(struct code_flow *flow, const struct code_path *path,
			      const struct code_place *place)
{
	const struct frame_shape *shape = code_marks_shape(flow->marks, place);

	/* A loop agrees with itself whatever was assumed, and a dead end can agree by chance. */
	if (!flow->found.proved && !code_place_is_tentative(place))
		flow->found.proved = flow->lead == LEAD_SURE ||
				     frame_shape_is_empty(&path->shape) ||
				     !is_dead_end(flow, path->offset);
	/* But a function that never returns has no other proof that a call of its own did. */
	flow->found.proved |= flow->lead == LEAD_AFTER_CALL && path->offset < flow->stretch_start &&
			      (path->shape.flags & SHAPE_HAS_FRAME_POINTER);
	return shape && frame_shapes_agree(&path->shape, shape);
}

/* A known function has its own shape, whatever the code that jumps or falls into it did. */
static bool enters_other_function(struct code_flow *flow, const struct code_path *path)
{
	if (path->offset == path->function || !is_target(flow, path->offset, TARGET_NAMED))
		return false;
	flow->found.proved |= frame_shape_is_empty(&path->shape);
	return true;
}

static bool is_misaligned(const struct frame_shape *shape)
{
	return shape->height % ABI_CALL_ALIGNMENT && !(shape->flags & SHAPE_HAS_FRAME_POINTER);
}

static void follow_call(struct code_flow *flow, struct code_path next,
			const struct instruction *instruction, uint32_t target)
{
	if (is_misaligned(&next.shape))
		flow->found.has_misaligned_call = true;
	else
		flow->found.has_aligned_call = true;
	/* A compiler cannot know that a pointer other than a global one leads nowhere. */
	next.lead = instruction->reg == INSTRUCTION_NO_REGISTER ? LEAD_AFTER_CALL : LEAD_SURE;
	next.callee = target;
	if (!map_find(&flow->search->never_return, target))
		add_waiting(flow, next);
	/* The callee goes on top, so that it is known by then whether it returns. */
	if (target)
		add_waiting(flow, function_at(target, LEAD_SURE));
}

static void note_return(struct code_flow *flow, const struct code_path *path)
{
	uint32_t *slot = path->function ? array_push(&flow->returning, MEM_UNWIND_TABLES) : NULL;

	if (slot)
		*slot = path->function;
}

/*
 * The code of a tail call's target is followed only once, so its returns must count for the target.
 * Otherwise its other callers would never learn that it returns.
 */
static bool follow_jump(struct code_flow *flow, struct code_path next, uint32_t target)
{
	bool is_empty = frame_shape_is_empty(&next.shape);

	if (is_empty)
		note_return(flow, &next);
	flow->found.has_tail_call |= !target && is_empty;
	if (is_empty && (next.shape.flags & SHAPE_LEFT_FRAME) &&
	    !is_target(flow, target, TARGET_NAMED))
		next.function = target;
	return !target || add_branch(flow, next, target);
}

/* @next is the path as it would go on after @instruction. */
static enum outcome follow_control(struct code_flow *flow, const struct code_path *next,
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
		return ends_if(follow_jump(flow, *next, target));
	case INSTRUCTION_RETURN:
		flow->found.proved = true;
		note_return(flow, next);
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
	       (instruction->kind == INSTRUCTION_POP && instruction->reg == JFRPROF_REG_BP &&
		(after->flags & SHAPE_LEFT_FRAME)) ||
	       (instruction->kind == INSTRUCTION_BP_FROM_SP &&
		(after->flags & SHAPE_HAS_FRAME_POINTER));
}

static enum outcome follow_instruction(struct code_flow *flow, struct code_path *path)
{
	bool is_outermost = path->shape.flags & SHAPE_OUTERMOST;
	struct instruction instruction;
	enum shape_change change;
	struct code_place place;

	if (!code_marks_find(flow->marks, path->offset, &place))
		return ends_if(is_outermost || leaves_window(flow, *path));
	if (enters_other_function(flow, path))
		return ENDS;
	if (code_place_is_marked(&place))
		return ends_if(is_outermost || joins_marked_code(flow, path, &place));
	if (!code_search_decode(flow->search, &place, &instruction))
		return CONTRADICTED;
	if (instruction.kind == INSTRUCTION_JUMP && !instruction.is_relative &&
	    !frame_shape_is_empty(&path->shape) && !(path->shape.flags & SHAPE_HASKELL))
		path->shape.flags |= SHAPE_AT_SWITCH;
	if (!code_marks_set(flow->marks, &place, instruction.length, &path->shape))
		return CONTRADICTED;
	change = frame_shape_apply(&path->shape, &instruction);
	if (change != SHAPE_KNOWN)
		return ends_if(change == SHAPE_UNKNOWN);
	flow->found.proved |= makes_or_leaves_frame(&instruction, &path->shape);
	path->offset += instruction.length;
	return follow_control(flow, path, &instruction);
}

static bool follow_stretch(struct code_flow *flow, const struct code_path *start)
{
	enum outcome outcome;

	flow->found = (struct findings){ 0 };
	flow->stretch_start = start->offset;
	flow->branches.count = 0;
	outcome = ends_if(add_branch(flow, *start, start->offset));
	while (outcome == ENDS && flow->branches.count) {
		struct code_path path = flow->branches.items[--flow->branches.count];

		do
			outcome = follow_instruction(flow, &path);
		while (outcome == GOES_ON);
	}
	/* Taking down exactly the assumed frame is as good as returning. */
	flow->found.proved |= flow->found.has_tail_call && !frame_shape_is_empty(&start->shape);
	return outcome == ENDS;
}

static bool is_fatal(const struct code_flow *flow, uint32_t callee)
{
	const struct map_slot *sum = map_find(&flow->search->fatal_callees, callee);

	return sum && (int64_t)sum->value > 0 && !is_target(flow, callee, TARGET_RETURNS);
}

static void weigh_callee(struct code_flow *flow, uint32_t callee, int weight)
{
	struct map *sums = &flow->search->fatal_callees;
	struct map_slot *sum =
		sums->count < MAX_FATAL_CALLEES ? map_insert(sums, callee) : map_find(sums, callee);

	if (sum)
		sum->value += weight;
}

/*
 * A stub in the PLT is never seen to return, and one misread function among the thousands that call
 * memset() would make it fatal. After a call that is fatal, code that fits is far less the rule.
 */
static void note_call_that_returned(struct code_flow *flow, uint32_t callee)
{
	if (callee && !is_undescribed(flow, callee) &&
	    (flow->search->fatal_callees.count < MAX_FATAL_CALLEES / 2 ||
	     map_find(&flow->search->fatal_callees, callee)))
		weigh_callee(flow, callee, -1);
}

static bool needs_no_proof(const struct code_flow *flow, const struct code_path *start)
{
	/* Little but GHC's own code gets past the checks on this shape. */
	if (start->shape.flags & SHAPE_HASKELL)
		return true;
	switch (start->lead) {
	case LEAD_SURE:
		return true;
	case LEAD_ADDRESS_TAKEN:
		return flow->found.has_aligned_call && !flow->found.has_misaligned_call;
	case LEAD_AFTER_CALL:
		/* Entry code can prove nothing, having no caller. */
		return (start->shape.flags & SHAPE_OUTERMOST) ||
		       (is_target(flow, start->callee, TARGET_RETURNS) &&
			(!flow->found.has_misaligned_call ||
			 start->shape.height % ABI_CALL_ALIGNMENT));
	default:
		/* A function that ends in exit() has only this: many calls, none of them ever fatal. */
		return flow->search->is_second_round && flow->lead == LEAD_AFTER_CALL &&
		       flow->depth >= CALLS_THAT_PROVE_RETURN && !flow->found.has_misaligned_call;
	}
}

static bool try_stretch(struct code_flow *flow, struct code_path start);

static bool try_sequel(struct code_flow *flow, struct code_path sequel)
{
	uint64_t hash = hash_u64((uint64_t)sequel.shape.height << 32 | sequel.offset);
	uint32_t *failure = &flow->failures[hash % REMEMBERED_FAILURES], tag = hash >> 32 | 1;
	unsigned int stretches_before = flow->stretches_left;
	bool is_proved;

	sequel.lead = LEAD_NONE;
	if (*failure == tag || (flow->search->is_second_round && is_fatal(flow, sequel.callee)))
		return false;
	flow->depth++;
	is_proved = try_stretch(flow, sequel);
	flow->depth--;
	if (is_proved)
		return true;
	if (stretches_before - flow->stretches_left >= STRETCHES_IN_LONG_FAILURE)
		*failure = tag;
	return false;
}

/* gcc puts the failed assertions of many functions in a row, each ending in the same call. */
static bool repeats_fatal_call(const struct code_flow *flow, const struct code_path *start,
			       const struct code_path *sequel)
{
	return sequel->callee == start->callee && may_be_fatal(flow, start->callee);
}

/* Looks for the proof beyond the calls that have been waiting since there were @first. */
static bool prove_by_sequel(struct code_flow *flow, const struct code_path *start, size_t first)
{
	/* With nothing on the stack, falling into the next function would pass for a proof. */
	if (flow->found.has_misaligned_call)
		return false;
	for (size_t i = first, end = flow->waiting.count; i < end; i++) {
		struct code_path sequel = flow->waiting.items[i];

		if (sequel.offset != sequel.function && !repeats_fatal_call(flow, start, &sequel) &&
		    try_sequel(flow, sequel))
			return true;
	}
	return false;
}

/*
 * gcc does make misaligned calls, to functions that it knows. More often one shows that the middle
 * of a function was taken for its start, and then the code after the call has a frame to take down.
 */
static bool is_belied_by_sequel(struct code_flow *flow, size_t first)
{
	const size_t nr_waiting = flow->waiting.count, nr_marks = flow->marks->tentative.count;
	const size_t nr_returning = flow->returning.count;
	const struct findings found = flow->found;
	bool is_belied = false;

	for (size_t i = first; i < nr_waiting && !is_belied; i++) {
		struct code_path sequel = flow->waiting.items[i];

		if (sequel.offset != sequel.function && is_misaligned(&sequel.shape))
			is_belied = !follow_stretch(flow, &sequel);
		code_marks_undo(flow->marks, nr_marks);
	}
	flow->waiting.count = nr_waiting;
	flow->returning.count = nr_returning;
	flow->found = found;
	return is_belied;
}

static bool is_borne_out(struct code_flow *flow, const struct code_path *start, size_t first)
{
	if (start->lead != LEAD_SURE && flow->found.has_misaligned_call &&
	    is_belied_by_sequel(flow, first))
		return false;
	return flow->found.proved || needs_no_proof(flow, start) ||
	       prove_by_sequel(flow, start, first);
}

static bool try_stretch(struct code_flow *flow, struct code_path start)
{
	size_t nr_waiting = flow->waiting.count, nr_marks = flow->marks->tentative.count;
	size_t nr_returning = flow->returning.count;
	struct code_place place;

	if (!flow->stretches_left || !code_marks_find(flow->marks, start.offset, &place))
		return false;
	flow->stretches_left--;
	if (!follow_stretch(flow, &start)) {
		if (start.lead == LEAD_AFTER_CALL)
			weigh_callee(flow, start.callee, RETURNS_AGAINST_ONE_END);
	} else if (is_borne_out(flow, &start, nr_waiting)) {
		return true;
	}
	code_marks_undo(flow->marks, nr_marks);
	flow->waiting.count = nr_waiting;
	flow->returning.count = nr_returning;
	return false;
}

static bool settle(struct code_flow *flow, struct code_path start)
{
	flow->stretches_left = MAX_STRETCHES_IN_PROOF;
	flow->lead = start.lead;
	if (flow->search->is_second_round && start.lead == LEAD_AFTER_CALL &&
	    is_fatal(flow, start.callee))
		flow->lead = LEAD_NONE;
	if (!try_stretch(flow, start))
		return false;
	code_marks_commit(flow->marks);
	if (start.lead == LEAD_AFTER_CALL && !is_target(flow, start.callee, TARGET_RETURNS))
		note_call_that_returned(flow, start.callee);
	while (flow->returning.count)
		code_targets_add(&flow->search->targets,
				 flow->returning.items[--flow->returning.count], TARGET_RETURNS);
	return true;
}

/* Keeps what a @path that could not be settled may tell about another window, or in the next round. */
static void defer(struct code_flow *flow, struct code_path path)
{
	struct code_search *search = flow->search;
	struct code_place place;
	struct code_path *slot;

	if (path.lead == LEAD_ADDRESS_TAKEN ||
	    (path.lead == LEAD_SURE && code_marks_find(flow->marks, path.offset, &place)))
		return;
	if (path.lead == LEAD_SURE && path.offset == path.function) {
		code_targets_add(&search->targets, path.offset, TARGET_CALLED);
	} else if (!search->is_second_round && search->deferred.count < MAX_DEFERRED &&
		   (path.lead == LEAD_SURE || !is_fatal(flow, path.callee))) {
		slot = array_push(&search->deferred, MEM_UNWIND_TABLES);
		if (slot)
			*slot = path;
	}
}

/* Tries @start, and then everything that it leads to. */
static bool explore(struct code_flow *flow, struct code_path start)
{
	if (!settle(flow, start))
		return false;
	while (flow->waiting.count) {
		struct code_path path = flow->waiting.items[--flow->waiting.count];

		if (!settle(flow, path))
			defer(flow, path);
	}
	return true;
}

bool code_flow_try(struct code_flow *flow, uint32_t offset, struct frame_shape shape)
{
	return explore(flow, (struct code_path){ offset, shape, LEAD_NONE, offset, 0 });
}

static void explore_targets(struct code_flow *flow, struct code_range range)
{
	const struct code_targets *targets = &flow->search->targets;

	for (;; range.start++) {
		range.start = code_targets_next(targets, range, TARGET_CALLED | TARGET_NAMED);
		if (range.start == range.end)
			return;
		explore(flow, function_at(range.start, LEAD_SURE));
	}
}

void code_flow_follow_leads(struct code_flow *flow)
{
	const struct code_search *search = flow->search;
	struct code_path entry = function_at(search->process_entry, LEAD_SURE);

	entry.shape = (struct frame_shape){ .flags = SHAPE_OUTERMOST };
	explore(flow, entry);
	for (size_t i = 0; i < flow->marks->nr_gaps; i++)
		explore_targets(flow, flow->marks->gaps[i].range);
	for (size_t i = 0; search->is_second_round && i < search->deferred.count; i++)
		explore(flow, search->deferred.items[i]);
}

struct code_flow *code_flow_create(struct code_search *search, struct code_marks *window)
{
	struct code_flow *flow = mem_calloc(MEM_UNWIND_TABLES, 1, sizeof(*flow));

	if (flow) {
		flow->search = search;
		flow->marks = window;
	}
	return flow;
}

void code_flow_free(struct code_flow *flow)
{
	array_free(&flow->waiting, MEM_UNWIND_TABLES);
	array_free(&flow->returning, MEM_UNWIND_TABLES);
	array_free(&flow->branches, MEM_UNWIND_TABLES);
	mem_free(MEM_UNWIND_TABLES, flow);
}

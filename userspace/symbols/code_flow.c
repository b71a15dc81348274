// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The unit of work is a stretch: all that can be reached from one instruction without passing a
 * call, which might never return. A stretch is tried with an assumed frame shape, and is taken
 * back whole if anything in it contradicts that: a return that leaves something on the stack, or
 * two paths that meet with different shapes.
 *
 * Where no other code leads to a stretch, not being contradicted is too little. It must also bear
 * the shape out: by returning, by joining known code, or by calling with the ABI's alignment.
 */
#include "symbols/code_flow.h"

#include "base/macros.h"
#include "symbols/frame_shape.h"

/* About a second's work. What has not been reached by then has no rule. */
#define MAX_INSTRUCTIONS (4u << 20)
#define MAX_STRETCH_INSTRUCTIONS 16384

/* A byte's mark is one of these, or the id of the shape at the instruction that starts there. */
#define MARK_UNSEEN 0
#define MARK_INSIDE UINT16_MAX

enum reason {
	REASON_NONE,	   /* nothing is known to lead here */
	REASON_ENTRY,	   /* it is called, or is the entry point */
	REASON_AFTER_CALL, /* it is reached if the call returns */
};

struct path {
	uint32_t offset;
	enum reason reason;
	struct frame_shape shape;
};

struct place {
	const uint8_t *code;
	uint16_t *mark;
	size_t left; /* to the end of the gap */
};

struct flow {
	struct table_builder *builder;
	const struct code_gap *gaps;
	size_t nr_gaps;
	uint16_t **marks; /* for each gap */
	size_t current_gap;
	struct intern shapes;
	size_t budget;
	ARRAY(struct path) waiting; /* stretches still to try */

	/* The stretch that is being tried. */
	struct path start;
	ARRAY(struct path) branches;
	ARRAY(uint16_t *) marked;
	bool borne_out;
	bool has_misaligned_call;
};

static bool find_place(struct flow *flow, int64_t offset, struct place *place)
{
	size_t low = 0, high = flow->nr_gaps, at = flow->current_gap;

	while (offset < flow->gaps[at].range.start || offset >= flow->gaps[at].range.end) {
		if (offset < flow->gaps[at].range.start)
			high = at;
		else
			low = at + 1;
		if (low >= high)
			return false;
		at = low + (high - low) / 2;
	}
	flow->current_gap = at;
	place->code = flow->gaps[at].code + (offset - flow->gaps[at].range.start);
	place->mark = flow->marks[at] + (offset - flow->gaps[at].range.start);
	place->left = flow->gaps[at].range.end - offset;
	return true;
}

static bool decode(struct flow *flow, const struct place *place, struct instruction *instruction)
{
	if (!flow->budget)
		return false;
	flow->budget--;
	return instruction_decode(place->code, place->left, instruction);
}

static const struct frame_shape *shape_of(const struct flow *flow, uint16_t mark)
{
	return intern_key(&flow->shapes, mark);
}

static bool mark(struct flow *flow, const struct place *place, unsigned int length,
		 const struct frame_shape *shape)
{
	uint32_t id = intern_add(&flow->shapes, shape, sizeof(*shape), NULL);
	uint16_t **undo;

	for (unsigned int i = 1; i < length; i++) {
		if (place->mark[i] != MARK_UNSEEN)
			return false;
	}
	if (!id || id >= MARK_INSIDE || flow->marked.count == MAX_STRETCH_INSTRUCTIONS)
		return false;
	undo = array_push(&flow->marked, MEM_UNWIND_TABLES);
	if (!undo)
		return false;
	*undo = place->mark;
	place->mark[0] = id;
	for (unsigned int i = 1; i < length; i++)
		place->mark[i] = MARK_INSIDE;
	return true;
}

static void unmark_stretch(struct flow *flow)
{
	for (size_t i = 0; i < flow->marked.count; i++) {
		uint16_t *at = flow->marked.items[i];

		do
			*at++ = MARK_UNSEEN;
		while (*at == MARK_INSIDE);
	}
}

static bool is_offset(int64_t offset)
{
	return offset >= 0 && offset < UINT32_MAX;
}

static bool add_waiting(struct flow *flow, int64_t offset, enum reason reason,
			struct frame_shape shape)
{
	struct path *path =
		is_offset(offset) ? array_push(&flow->waiting, MEM_UNWIND_TABLES) : NULL;

	if (path)
		*path = (struct path){ offset, reason, shape };
	return path;
}

static bool add_branch(struct flow *flow, int64_t offset, const struct frame_shape *shape)
{
	struct path *path =
		is_offset(offset) ? array_push(&flow->branches, MEM_UNWIND_TABLES) : NULL;

	if (path)
		*path = (struct path){ .offset = offset, .shape = *shape };
	return path;
}

static bool joins_described_code(struct flow *flow, const struct path *path)
{
	struct jfrprof_unwind_rule rule = table_builder_rule_at(flow->builder, path->offset);

	/* The stubs have no rows to compare with, but a jump to one is a tail call. */
	if (rule.kind == JFRPROF_RULE_NONE)
		return path->shape.height == 8;
	flow->borne_out = true;
	return frame_shape_fits(&path->shape, &rule);
}

static bool joins_marked_code(struct flow *flow, const struct path *path, const uint16_t *at)
{
	bool is_own = false;

	if (*at == MARK_INSIDE || !frame_shapes_agree(&path->shape, shape_of(flow, *at)))
		return false;
	if (flow->start.reason != REASON_NONE || flow->borne_out)
		return true;
	/* A loop agrees with itself whatever was assumed. */
	for (size_t i = flow->marked.count; i-- && !is_own;)
		is_own = flow->marked.items[i] == at;
	flow->budget -= MIN(flow->budget, flow->marked.count / 256);
	flow->borne_out = !is_own;
	return true;
}

static bool follow_call(struct flow *flow, const struct path *next,
			const struct instruction *instruction)
{
	const struct frame_shape *shape = &next->shape;

	if (shape->flags & SHAPE_HAS_FRAME_POINTER)
		flow->borne_out = true;
	else if (shape->height % 16)
		flow->has_misaligned_call = true;
	else
		flow->borne_out = true;
	/* The callee goes on top: if it starts right after the call, the call does not return. */
	return add_waiting(flow, next->offset, REASON_AFTER_CALL, *shape) &&
	       (!instruction->is_direct || add_waiting(flow, next->offset + instruction->amount,
						       REASON_ENTRY, FRAME_SHAPE_AT_ENTRY));
}

enum outcome {
	GOES_ON,
	ENDS,
	CONTRADICTED
};

static enum outcome ends_if(bool consistent)
{
	return consistent ? ENDS : CONTRADICTED;
}

/* @next is the path as it would go on after @instruction. */
static enum outcome follow_control(struct flow *flow, const struct path *next,
				   const struct instruction *instruction)
{
	int64_t target = next->offset + instruction->amount;

	switch (instruction->kind) {
	case INSTRUCTION_CALL:
		return ends_if(follow_call(flow, next, instruction));
	case INSTRUCTION_JUMP:
		return ends_if(!instruction->is_direct || add_branch(flow, target, &next->shape));
	case INSTRUCTION_BRANCH:
		return !instruction->is_direct || add_branch(flow, target, &next->shape) ?
			       GOES_ON :
			       CONTRADICTED;
	case INSTRUCTION_RETURN:
		flow->borne_out = true;
		return ends_if(next->shape.height == 8);
	case INSTRUCTION_TRAP:
		return ENDS;
	default:
		return GOES_ON;
	}
}

static enum outcome follow_instruction(struct flow *flow, struct path *path)
{
	bool is_outermost = path->shape.flags & SHAPE_OUTERMOST;
	struct instruction instruction;
	enum shape_change change;
	struct place place;

	if (!find_place(flow, path->offset, &place))
		return ends_if(is_outermost || joins_described_code(flow, path));
	if (*place.mark != MARK_UNSEEN)
		return ends_if(is_outermost || joins_marked_code(flow, path, place.mark));
	if (!decode(flow, &place, &instruction) ||
	    !mark(flow, &place, instruction.length, &path->shape))
		return CONTRADICTED;
	change = frame_shape_apply(&path->shape, &instruction);
	if (change != SHAPE_KNOWN)
		return ends_if(change == SHAPE_UNKNOWN);
	path->offset += instruction.length;
	return follow_control(flow, path, &instruction);
}

static bool follow_stretch(struct flow *flow)
{
	enum outcome outcome = ends_if(add_branch(flow, flow->start.offset, &flow->start.shape));

	while (outcome == ENDS && flow->branches.count) {
		struct path path = flow->branches.items[--flow->branches.count];

		do
			outcome = follow_instruction(flow, &path);
		while (outcome == GOES_ON);
	}
	return outcome == ENDS;
}

/*
 * Falling from a call that never returns into the next function puts that function's calls out of
 * line by 8. Assembly that ignores the alignment does so at the call before as well.
 */
static bool is_convincing(const struct flow *flow)
{
	switch (flow->start.reason) {
	case REASON_NONE:
		return flow->borne_out;
	case REASON_AFTER_CALL:
		return !flow->has_misaligned_call || flow->start.shape.height % 16;
	default:
		return true;
	}
}

static bool try_stretch(struct flow *flow, struct path start)
{
	size_t nr_waiting = flow->waiting.count;
	struct place place;

	if (!find_place(flow, start.offset, &place) || *place.mark != MARK_UNSEEN)
		return false;
	flow->start = start;
	flow->branches.count = 0;
	flow->marked.count = 0;
	flow->borne_out = false;
	flow->has_misaligned_call = false;
	if (follow_stretch(flow) && is_convincing(flow))
		return true;
	unmark_stretch(flow);
	flow->waiting.count = nr_waiting;
	return false;
}

/* Tries @start, and then everything that it leads to. */
static bool explore(struct flow *flow, struct path start)
{
	if (!try_stretch(flow, start))
		return false;
	while (flow->waiting.count)
		try_stretch(flow, flow->waiting.items[--flow->waiting.count]);
	return true;
}

/*
 * Code that nothing leads to is a function reached through a pointer, or a case of the last
 * switch. If it starts with a system call, it is where glibc's clone() leaves off its CFI.
 */
static bool explore_orphan(struct flow *flow, uint32_t offset, const struct instruction *first,
			   const struct frame_shape *last_switch)
{
	struct path path = { .offset = offset, .shape = FRAME_SHAPE_AT_ENTRY };

	if (first->kind == INSTRUCTION_SYSCALL)
		path.shape.flags = SHAPE_BEFORE_CLONE;
	if (explore(flow, path))
		return true;
	path.shape = *last_switch;
	return last_switch->height && explore(flow, path);
}

static bool ends_flow(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_RETURN ||
	       instruction->kind == INSTRUCTION_TRAP || instruction->kind == INSTRUCTION_CALL;
}

/* Only an indirect jump inside a frame can be a switch that a function's entry cannot pass for. */
static void note_switch(struct flow *flow, const struct place *place, struct frame_shape *last)
{
	const uint8_t indirect_opcode = 0xff;
	struct instruction instruction;

	if (shape_of(flow, *place->mark)->height != 8 &&
	    memchr(place->code, indirect_opcode, MIN(place->left, 3)) &&
	    decode(flow, place, &instruction) && instruction.kind == INSTRUCTION_JUMP &&
	    !instruction.is_direct)
		*last = *shape_of(flow, *place->mark);
}

static void sweep_gap(struct flow *flow, struct code_range range)
{
	struct frame_shape last_switch = { 0 };
	struct instruction instruction;
	bool may_start = true;
	struct place place;

	for (uint32_t offset = range.start;
	     offset < range.end && flow->budget && find_place(flow, offset, &place);) {
		if (*place.mark != MARK_UNSEEN) {
			if (*place.mark != MARK_INSIDE)
				note_switch(flow, &place, &last_switch);
			may_start = true;
			offset++;
		} else if (!decode(flow, &place, &instruction)) {
			/* Data. Whatever code follows it will be aligned. */
			offset = MIN((uint64_t)offset + 16 - offset % 16, range.end);
			may_start = true;
		} else if (instruction.kind == INSTRUCTION_PADDING) {
			offset += instruction.length;
		} else if (!may_start || instruction.kind == INSTRUCTION_TRAP ||
			   !explore_orphan(flow, offset, &instruction, &last_switch)) {
			may_start = ends_flow(&instruction);
			offset += instruction.length;
		}
	}
}

static void patch_gap(struct flow *flow, struct code_range gap, const uint16_t *marks)
{
	struct jfrprof_unwind_rule rule = { 0 };
	uint32_t start = gap.start;

	/* The extra mark behind each gap ends its last run. */
	for (uint32_t offset = gap.start; offset <= gap.end; offset++) {
		uint16_t id = marks[offset - gap.start];
		struct jfrprof_unwind_rule next = { 0 };

		if (id == MARK_INSIDE)
			continue;
		if (id != MARK_UNSEEN)
			next = frame_shape_rule(shape_of(flow, id));
		if (!memcmp(&next, &rule, sizeof(rule)))
			continue;
		if (rule.kind != JFRPROF_RULE_NONE)
			table_builder_patch(flow->builder, (struct code_range){ start, offset },
					    &rule);
		rule = next;
		start = offset;
	}
}

static uint16_t *allocate_marks(struct flow *flow)
{
	size_t total = 0;
	uint16_t *all;

	for (size_t i = 0; i < flow->nr_gaps; i++)
		total += flow->gaps[i].range.end - flow->gaps[i].range.start + 1;
	flow->marks = mem_calloc(MEM_UNWIND_TABLES, flow->nr_gaps, sizeof(*flow->marks));
	all = flow->marks ? mem_calloc(MEM_UNWIND_TABLES, total, sizeof(*all)) : NULL;
	for (size_t i = 0, used = 0; all && i < flow->nr_gaps; i++) {
		flow->marks[i] = all + used;
		used += flow->gaps[i].range.end - flow->gaps[i].range.start + 1;
	}
	return all;
}

void code_flow_add_rules(struct table_builder *builder, const struct code_gap *gaps, size_t nr_gaps,
			 uint32_t entry_point)
{
	struct flow flow = {
		.builder = builder,
		.gaps = gaps,
		.nr_gaps = nr_gaps,
		.shapes = INTERN_INIT(MEM_UNWIND_TABLES),
		.budget = MAX_INSTRUCTIONS,
	};
	uint16_t *marks = allocate_marks(&flow);

	if (marks) {
		explore(&flow,
			(struct path){ entry_point, REASON_ENTRY, { .flags = SHAPE_OUTERMOST } });
		for (size_t i = 0; i < nr_gaps; i++)
			sweep_gap(&flow, gaps[i].range);
		for (size_t i = 0; i < nr_gaps; i++)
			patch_gap(&flow, gaps[i].range, flow.marks[i]);
	} else {
		builder->out_of_memory = true;
	}
	mem_free(MEM_UNWIND_TABLES, marks);
	mem_free(MEM_UNWIND_TABLES, flow.marks);
	intern_free(&flow.shapes);
	array_free(&flow.waiting, MEM_UNWIND_TABLES);
	array_free(&flow.branches, MEM_UNWIND_TABLES);
	array_free(&flow.marked, MEM_UNWIND_TABLES);
}

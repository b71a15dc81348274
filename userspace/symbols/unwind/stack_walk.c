// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/stack_walk.h"

#include <string.h>

#include "symbols/unwind/caller_search.h"
#include "uapi/x86_64/code_steps.h"

/* Frames that are left out do not count toward the depth, so they need a bound of their own. */
#define MAX_SKIPPED_FRAMES 64

struct walk_limits {
	uint64_t skip_below;
	bool leaf_only;
};

/*
 * Between a function's pop and its return, the rule still names the slot, which now lies below sp.
 * A copy that starts at sp lacks it, but the register has the same value.
 */
static void keep_popped(struct stepper *stepper, const struct jfrprof_registers *before,
			struct jfrprof_registers *regs)
{
	for (__u32 left = (regs->known & ~before->known) >> JFRPROF_NR_REGS; left;
	     left &= left - 1) {
		unsigned int reg = __builtin_ctz(left);
		__u64 value;

		if (regs->gpr[reg] >= before->gpr[JFRPROF_REG_SP] ||
		    !(before->known & JFRPROF_REG_KNOWN(reg)) ||
		    !stepper->memory.read_word(stepper->memory.context, regs->gpr[reg], &value))
			continue;
		regs->gpr[reg] = before->gpr[reg];
		regs->known &= ~JFRPROF_REG_DEFERRED(reg);
	}
}

static enum jfrprof_stack_end step(struct stepper *stepper, const struct jfrprof_unwind_rule *rule,
				   struct jfrprof_registers *regs)
{
	struct jfrprof_registers before = *regs;
	enum jfrprof_stack_end end = stepper_step(stepper, rule, regs);
	bool is_bad = end ? end == JFRPROF_STACK_BAD_ADDRESS : !stepper_frame_of(stepper, regs);

	if (!end && (before.flags & JFRPROF_REGS_EXACT_IP))
		keep_popped(stepper, &before, regs);
	if (rule->kind == JFRPROF_RULE_GENERATED)
		return end == JFRPROF_STACK_NO_RULE ? caller_search(stepper, regs) : end;
	if (!is_bad || !(before.flags & JFRPROF_REGS_EXACT_IP) ||
	    rule->kind == JFRPROF_RULE_SIGNAL ||
	    !jfrprof_step_despite_rule(&stepper->code, &before))
		return end;
	*regs = before;
	return JFRPROF_STACK_CONTINUES;
}

/* An ip that can be read may be in code that the mappings no longer show. */
static bool step_wild_call(struct stepper *stepper, struct jfrprof_registers *regs)
{
	return jfrprof_code_byte(&stepper->code, regs->ip) < 0 &&
	       jfrprof_step_wild_call(&stepper->code, regs);
}

static enum jfrprof_stack_end walk_frames(struct stack_walk *walk, struct jfrprof_registers *regs,
					  struct walk_limits limits, struct target_memory memory)
{
	enum jfrprof_stack_end end = JFRPROF_STACK_CONTINUES;
	unsigned int skipped = 0;
	struct stepper stepper;

	stepper_init(&stepper, walk, memory);
	walk->nr_frames = 0;
	while (end == JFRPROF_STACK_CONTINUES) {
		const struct jfrprof_unwind_rule *rule;
		uint64_t frame = stepper_frame_of(&stepper, regs);

		if (walk->pointers)
			walk->pointers[walk->nr_frames] = regs->gpr[JFRPROF_REG_SP];
		if (!frame && step_wild_call(&stepper, regs))
			continue;
		if (!frame)
			return JFRPROF_STACK_BAD_ADDRESS;
		if (walk->nr_frames == walk->max_frames || skipped == MAX_SKIPPED_FRAMES)
			return JFRPROF_STACK_DEPTH_LIMIT;
		if (!walk->nr_frames && regs->gpr[JFRPROF_REG_SP] < limits.skip_below)
			skipped++;
		else
			walk->frames[walk->nr_frames++] = frame;
		if (walk->pointers)
			walk->pointers[walk->nr_frames] = regs->gpr[JFRPROF_REG_SP];
		if (limits.leaf_only)
			return JFRPROF_STACK_32_BIT;
		rule = stepper_rule(&stepper, frame);
		if (!rule)
			return JFRPROF_STACK_NEEDS_TABLE;
		end = step(&stepper, rule, regs);
	}
	return end;
}

static int read_copied_word(void *context, __u64 address, __u64 *value)
{
	const struct jfrprof_pending *pending = context;
	uint64_t offset = address - pending->address;

	if (pending->nr_bytes < sizeof(*value) || offset > pending->nr_bytes - sizeof(*value))
		return -1;
	memcpy(value, pending->bytes + offset, sizeof(*value));
	return 0;
}

static int read_copied_line(void *context, struct jfrprof_code_line *line)
{
	const struct jfrprof_pending *pending = context;
	const struct jfrprof_code_copy *code = (const void *)(pending->bytes + pending->nr_bytes);

	for (size_t i = 0; (pending->flags & JFRPROF_PENDING_HAS_CODE) && i < code->nr_lines; i++) {
		if (code->lines[i].address == line->address) {
			*line = code->lines[i];
			return 0;
		}
	}
	return -1;
}

enum jfrprof_stack_end stack_walk_finish(struct stack_walk *walk,
					 const struct jfrprof_pending *pending)
{
	struct target_memory copy = { read_copied_word, read_copied_line, (void *)pending };
	struct jfrprof_registers regs = pending->registers;
	struct walk_limits limits = {
		.skip_below = pending->skip_below,
		.leaf_only = pending->flags & JFRPROF_PENDING_LEAF_ONLY,
	};

	return walk_frames(walk, &regs, limits, copy);
}

struct word_source {
	jfrprof_unwind_read_fn read;
	void *memory;
};

static int read_supplied_word(void *context, __u64 address, __u64 *value)
{
	const struct word_source *source = context;

	return source->read(source->memory, address, value);
}

static int read_supplied_line(void *context, struct jfrprof_code_line *line)
{
	__u64 word;

	for (size_t at = 0; at < sizeof(line->bytes); at += sizeof(word)) {
		if (read_supplied_word(context, line->address + at, &word))
			return -1;
		memcpy(line->bytes + at, &word, sizeof(word));
	}
	return 0;
}

enum jfrprof_stack_end stack_walk_from(struct stack_walk *walk, struct jfrprof_registers regs,
				       jfrprof_unwind_read_fn read, void *memory)
{
	struct word_source source = { read, memory };
	struct target_memory supplied = { read_supplied_word, read_supplied_line, &source };

	return walk_frames(walk, &regs, (struct walk_limits){ 0 }, supplied);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/stepper.h"

#include <stdlib.h>

#include "uapi/x86_64/code_steps.h"

/* A target chooses what is on its stack, and the thread that drains the rings does the walk. */
#define MAX_EFFORT 100000

static int compare_address(const void *key, const void *item)
{
	const struct jfrprof_mapping *mapping = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= mapping->end) - (address < mapping->start);
}

const struct jfrprof_mapping *mapping_at(const struct jfrprof_mapping *mappings, size_t count,
					 uint64_t address)
{
	return bsearch(&address, mappings, count, sizeof(*mappings), compare_address);
}

uint64_t stepper_frame_at(const struct stepper *stepper, uint64_t address)
{
	const struct jfrprof_mapping *mapping =
		mapping_at(stepper->walk->mappings, stepper->walk->nr_mappings, address);
	uint64_t offset;

	if (!mapping)
		return 0;
	if (mapping->file_id == JFRPROF_FILE_ANONYMOUS)
		return JFRPROF_FRAME_ANONYMOUS | address;
	offset = address - mapping->start + mapping->offset;
	return offset >> JFRPROF_FRAME_OFFSET_BITS ? 0 : JFRPROF_FRAME(mapping->file_id, offset);
}

uint64_t stepper_frame_of(const struct stepper *stepper, const struct jfrprof_registers *regs)
{
	return stepper_frame_at(stepper, regs->ip - !(regs->flags & JFRPROF_REGS_EXACT_IP));
}

static enum jfrprof_code_kind kind_at(void *stepper, __u64 address)
{
	uint64_t frame = stepper_frame_at(stepper, address);

	if (frame & JFRPROF_FRAME_ANONYMOUS)
		return JFRPROF_CODE_GENERATED;
	return frame ? JFRPROF_CODE_OF_FILE : JFRPROF_CODE_NONE;
}

static int read_line(void *context, struct jfrprof_code_line *line)
{
	const struct stepper *stepper = context;

	return stepper->memory.read_line(stepper->memory.context, line);
}

static int read_word(void *context, __u64 address, __u64 *value)
{
	const struct stepper *stepper = context;

	return stepper->memory.read_word(stepper->memory.context, address, value);
}

void stepper_init(struct stepper *stepper, struct stack_walk *walk, struct target_memory memory)
{
	*stepper = (struct stepper){
		.walk = walk,
		.memory = memory,
		.code = { kind_at, read_line, read_word, stepper, .effort_left = MAX_EFFORT },
	};
}

const struct jfrprof_unwind_rule *stepper_rule(struct stepper *stepper, uint64_t frame)
{
	static const struct jfrprof_unwind_rule generated = { .kind = JFRPROF_RULE_GENERATED };
	struct stack_walk *walk = stepper->walk;
	const struct unwind_table *table = NULL;

	if (frame & JFRPROF_FRAME_ANONYMOUS)
		return &generated;
	if (walk->find_table(walk->context, JFRPROF_FRAME_FILE(frame), &table))
		return unwind_table_rule(table, JFRPROF_FRAME_OFFSET(frame));
	walk->needed_file_id = JFRPROF_FRAME_FILE(frame);
	return NULL;
}

static bool has_generated_code(const struct stack_walk *walk)
{
	for (size_t i = 0; i < walk->nr_mappings; i++)
		if (walk->mappings[i].file_id == JFRPROF_FILE_ANONYMOUS)
			return true;
	return false;
}

enum jfrprof_stack_end stepper_step(struct stepper *stepper, const struct jfrprof_unwind_rule *rule,
				    struct jfrprof_registers *regs)
{
	if (rule->kind == JFRPROF_RULE_GENERATED && jfrprof_step_generated(&stepper->code, regs))
		return JFRPROF_STACK_CONTINUES;
	if (rule->kind == JFRPROF_RULE_GENERATED && jfrprof_is_coroutine_base(&stepper->code, regs))
		return JFRPROF_STACK_COMPLETE;
	if (rule->kind == JFRPROF_RULE_NONE && has_generated_code(stepper->walk) &&
	    jfrprof_step_built_in(&stepper->code, regs))
		return JFRPROF_STACK_CONTINUES;
	return jfrprof_unwind_step(rule, regs, stepper->memory.read_word, stepper->memory.context);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/stack_walk.h"

#include <stdlib.h>
#include <string.h>

/* Frames that are left out do not count toward the depth, so they need a bound of their own. */
#define MAX_SKIPPED_FRAMES 64

struct walk_limits {
	uint64_t skip_below;
	bool leaf_only;
};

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

/* Returns 0 for an address that no frame can stand for. */
static uint64_t frame_at(const struct stack_walk *walk, const struct jfrprof_registers *regs)
{
	uint64_t address = regs->ip - !(regs->flags & JFRPROF_REGS_EXACT_IP), offset;
	const struct jfrprof_mapping *mapping =
		mapping_at(walk->mappings, walk->nr_mappings, address);

	if (!mapping)
		return 0;
	if (mapping->file_id == JFRPROF_FILE_ANONYMOUS)
		return JFRPROF_FRAME_ANONYMOUS | address;
	offset = address - mapping->start + mapping->offset;
	return offset >> JFRPROF_FRAME_OFFSET_BITS ? 0 : JFRPROF_FRAME(mapping->file_id, offset);
}

/* Returns NULL while the table is still to come. */
static const struct jfrprof_unwind_rule *rule_for(struct stack_walk *walk, uint64_t frame)
{
	static const struct jfrprof_unwind_rule by_frame_pointer = {
		.kind = JFRPROF_RULE_FRAME_POINTER,
	};
	const struct unwind_table *table = NULL;

	if (frame & JFRPROF_FRAME_ANONYMOUS)
		return &by_frame_pointer;
	if (walk->find_table(walk->context, JFRPROF_FRAME_FILE(frame), &table))
		return unwind_table_rule(table, JFRPROF_FRAME_OFFSET(frame));
	walk->needed_file_id = JFRPROF_FRAME_FILE(frame);
	return NULL;
}

static enum jfrprof_stack_end walk_frames(struct stack_walk *walk, struct jfrprof_registers *regs,
					  struct walk_limits limits, jfrprof_unwind_read_fn read,
					  void *memory)
{
	enum jfrprof_stack_end end = JFRPROF_STACK_CONTINUES;
	unsigned int skipped = 0;

	walk->nr_frames = 0;
	while (end == JFRPROF_STACK_CONTINUES) {
		const struct jfrprof_unwind_rule *rule;
		uint64_t frame = frame_at(walk, regs);

		if (!frame)
			return JFRPROF_STACK_BAD_ADDRESS;
		if (walk->nr_frames == walk->max_frames || skipped == MAX_SKIPPED_FRAMES)
			return JFRPROF_STACK_DEPTH_LIMIT;
		if (!walk->nr_frames && regs->gpr[JFRPROF_REG_SP] < limits.skip_below)
			skipped++;
		else
			walk->frames[walk->nr_frames++] = frame;
		if (limits.leaf_only)
			return JFRPROF_STACK_32_BIT;
		rule = rule_for(walk, frame);
		if (!rule)
			return JFRPROF_STACK_NEEDS_TABLE;
		end = jfrprof_unwind_step(rule, regs, read, memory);
	}
	return end;
}

static int read_copy(void *context, __u64 address, __u64 *value)
{
	const struct jfrprof_pending *pending = context;
	uint64_t offset = address - pending->address;

	if (pending->nr_bytes < sizeof(*value) || offset > pending->nr_bytes - sizeof(*value))
		return -1;
	memcpy(value, pending->bytes + offset, sizeof(*value));
	return 0;
}

enum jfrprof_stack_end stack_walk_finish(struct stack_walk *walk,
					 const struct jfrprof_pending *pending)
{
	struct jfrprof_registers regs = pending->registers;
	struct walk_limits limits = {
		.skip_below = pending->skip_below,
		.leaf_only = pending->flags & JFRPROF_PENDING_LEAF_ONLY,
	};

	return walk_frames(walk, &regs, limits, read_copy, (void *)pending);
}

enum jfrprof_stack_end stack_walk_from(struct stack_walk *walk, struct jfrprof_registers regs,
				       jfrprof_unwind_read_fn read, void *memory)
{
	return walk_frames(walk, &regs, (struct walk_limits){ 0 }, read, memory);
}

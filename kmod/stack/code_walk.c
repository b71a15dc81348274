// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>

#include "arch/x86_64/machine.h"
#include "stack/code_walk.h"
#include "track/snapshot.h"
#include "track/user_memory.h"
#include "uapi/x86_64/code_steps.h"

/* Bounds the time with interrupts off. The reader finishes a walk that needs more. */
#define MAX_EFFORT 8192
#define EFFORT_PER_FRAME 4

static enum jfrprof_code_kind remember(struct jfrprof_code_walk *code_walk, unsigned long start,
				       unsigned long end, enum jfrprof_code_kind kind)
{
	code_walk->known_start = start;
	code_walk->known_end = end;
	code_walk->known_kind = kind;
	return kind;
}

/* A return address may be the first that any walk has seen in its mapping. */
static enum jfrprof_code_kind kind_at(void *context, u64 address)
{
	struct jfrprof_code_walk *code_walk = context;
	struct jfrprof_walk *walk = code_walk->walk;
	const struct jfrprof_region *region;
	const struct vm_area_struct *vma;

	if (address < PAGE_SIZE || address >= TASK_SIZE_MAX)
		return JFRPROF_CODE_NONE;
	if (address >= code_walk->known_start && address < code_walk->known_end)
		return code_walk->known_kind;
	region = jfrprof_snapshot_find(walk->snapshot, address);
	if (region)
		return remember(code_walk, region->start, region->end,
				region->file ? JFRPROF_CODE_OF_FILE : JFRPROF_CODE_GENERATED);
	vma = jfrprof_walk_lock(walk) ? vma_lookup(current->mm, address) : NULL;
	if (!vma)
		return JFRPROF_CODE_NONE;
	if (!(vma->vm_flags & VM_EXEC))
		return remember(code_walk, vma->vm_start, vma->vm_end, JFRPROF_CODE_NONE);
	code_walk->snapshot_lacks_code = true;
	return vma->vm_file ? JFRPROF_CODE_OF_FILE : JFRPROF_CODE_GENERATED;
}

static int read_line(void *context, struct jfrprof_code_line *line)
{
	return !jfrprof_copy_from_current(line->bytes, line->address, sizeof(line->bytes));
}

static int read_word(void *context, u64 address, u64 *value)
{
	const struct jfrprof_code_walk *code_walk = context;

	return code_walk->read_stack(code_walk->walk, address, value);
}

void jfrprof_code_walk_init(struct jfrprof_code_walk *code_walk, struct jfrprof_walk *walk,
			    jfrprof_unwind_read_fn read_stack)
{
	*code_walk = (struct jfrprof_code_walk){
		.code = { kind_at, read_line, read_word, code_walk, .effort_left = MAX_EFFORT },
		.walk = walk,
		.read_stack = read_stack,
	};
}

/* What the walk has just looked up for the frame of @registers, or NULL. */
static const struct jfrprof_cached_rule *cached_rule(const struct jfrprof_walk *walk,
						     const struct jfrprof_registers *registers)
{
	return jfrprof_rule_cache_find(walk->cache, registers, walk->snapshot->serial);
}

static enum jfrprof_stack_end leave_generated_code(struct jfrprof_code_walk *code_walk)
{
	struct jfrprof_walk *walk = code_walk->walk;

	if (walk->nr_frames == walk->max_frames)
		return JFRPROF_STACK_DEPTH_LIMIT;
	if (code_walk->code.effort_left > 0 &&
	    jfrprof_step_generated(&code_walk->code, &walk->registers))
		return JFRPROF_STACK_CONTINUES;
	if (jfrprof_is_coroutine_base(&code_walk->code, &walk->registers))
		return JFRPROF_STACK_COMPLETE;
	/* The reader searches for the caller, and starts with this frame. */
	if (!walk->skip_below)
		walk->nr_frames--;
	return code_walk->snapshot_lacks_code && !walk->snapshot->partial ?
		       JFRPROF_STACK_NEEDS_MAPPINGS :
		       JFRPROF_STACK_NEEDS_TABLE;
}

static bool leave_built_in(struct jfrprof_code_walk *code_walk)
{
	struct jfrprof_walk *walk = code_walk->walk;

	return walk->snapshot->has_generated_code && walk->nr_frames < walk->max_frames &&
	       code_walk->code.effort_left > 0 &&
	       jfrprof_step_built_in(&code_walk->code, &walk->registers);
}

static bool retry_leaf(struct jfrprof_code_walk *code_walk)
{
	struct jfrprof_walk *walk = code_walk->walk;
	const struct jfrprof_cached_rule *entry;
	struct jfrprof_registers leaf;

	if (walk->nr_frames != 1 || code_walk->has_retried_leaf ||
	    jfrprof_user_registers(current, &leaf) != JFRPROF_USER_64_BIT)
		return false;
	code_walk->has_retried_leaf = true;
	entry = cached_rule(walk, &leaf);
	if (!entry || entry->frame != walk->frames[0] || entry->rule.kind == JFRPROF_RULE_SIGNAL ||
	    !jfrprof_step_despite_rule(&code_walk->code, &leaf))
		return false;
	walk->registers = leaf;
	return true;
}

enum jfrprof_stack_end jfrprof_code_walk_step(struct jfrprof_code_walk *code_walk,
					      enum jfrprof_stack_end end)
{
	struct jfrprof_walk *walk = code_walk->walk;
	const struct jfrprof_cached_rule *entry;

	code_walk->code.effort_left -= EFFORT_PER_FRAME;
	if (end == JFRPROF_STACK_NO_RULE) {
		entry = cached_rule(walk, &walk->registers);
		if (entry && entry->rule.kind == JFRPROF_RULE_GENERATED)
			return leave_generated_code(code_walk);
		return entry && leave_built_in(code_walk) ? JFRPROF_STACK_CONTINUES : end;
	}
	if (end != JFRPROF_STACK_BAD_ADDRESS || walk->nr_frames == walk->max_frames ||
	    code_walk->code.effort_left <= 0)
		return end;
	if (retry_leaf(code_walk))
		return JFRPROF_STACK_CONTINUES;
	/* If the frame has a rule, it is the return address that is bad. */
	return !cached_rule(walk, &walk->registers) &&
			       jfrprof_step_wild_call(&code_walk->code, &walk->registers) ?
		       JFRPROF_STACK_CONTINUES :
		       end;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of the walk that keeps a frame in machine registers. */
#ifndef JFRPROF_KMOD_ARCH_X86_64_FAST_WALK_H
#define JFRPROF_KMOD_ARCH_X86_64_FAST_WALK_H

#include <linux/uaccess.h>

#include "core/rule_cache.h"

/* Reads a word of the page at *@context, and fails for any other. Context: user access is open. */
static __always_inline int read_open_page(void *context, u64 address, u64 *value)
{
	if (unlikely(address - *(const unsigned long *)context > PAGE_SIZE - sizeof(u64)))
		return -EFAULT;
	unsafe_get_user(*value, (const u64 __user *)address, fault);
	return 0;
fault:
	return -EFAULT;
}

/* With the kind and base as constants, the step shrinks to the few instructions that it needs. */
static __always_inline enum jfrprof_stack_end step_if_common(const struct jfrprof_unwind_rule *rule,
							     struct jfrprof_registers *registers,
							     unsigned long page)
{
	struct jfrprof_unwind_rule by_bp;

	if (rule->kind == JFRPROF_RULE_SP)
		return jfrprof_unwind_step(rule, registers, read_open_page, &page);
	if (rule->kind != JFRPROF_RULE_REGISTER || rule->base != JFRPROF_REG_BP || rule->flags)
		return JFRPROF_STACK_NO_RULE;
	by_bp = (struct jfrprof_unwind_rule){
		.kind = JFRPROF_RULE_REGISTER,
		.base = JFRPROF_REG_BP,
		.offset = rule->offset,
		.bp_slot = rule->bp_slot,
		.bx_slot = rule->bx_slot,
		.lost = rule->lost,
	};
	return jfrprof_unwind_step(&by_bp, registers, read_open_page, &page);
}

static __always_inline void copy_frame_registers(struct jfrprof_registers *to,
						 const struct jfrprof_registers *from)
{
	to->gpr[JFRPROF_REG_BX] = from->gpr[JFRPROF_REG_BX];
	to->gpr[JFRPROF_REG_BP] = from->gpr[JFRPROF_REG_BP];
	to->gpr[JFRPROF_REG_SP] = from->gpr[JFRPROF_REG_SP];
	to->ip = from->ip;
	to->known = from->known;
}

/*
 * The hot path of the whole profiler. Fills @frame, up to @last, for as long as each caller has a
 * common rule that is cached for the snapshot @serial, lies in one of the @trusted regions, and
 * has its return address in the readable @page. The loop makes no call, so user access is opened
 * once. Returns the next free frame; @registers are then those of the first frame not taken.
 * Unless @pointer is NULL, each frame's sp goes there.
 */
static __always_inline u64 *jfrprof_fast_walk(struct jfrprof_registers *registers,
					      struct jfrprof_walk_cache *cache, u64 serial,
					      u64 trusted, unsigned long page, u64 *frame,
					      const u64 *last, u64 *pointer)
{
	struct jfrprof_registers hot = {};

	if (registers->flags || !user_access_begin((const void __user *)page, PAGE_SIZE))
		return frame;
	copy_frame_registers(&hot, registers);
	for (; frame < last; frame++) {
		const struct jfrprof_cached_rule *entry =
			jfrprof_rule_cache_entry(cache, hot.ip - 1);

		if (pointer)
			*pointer++ = hot.gpr[JFRPROF_REG_SP];
		if (entry->address != hot.ip - 1 || entry->serial != serial ||
		    !(trusted & entry->region_bit) || step_if_common(&entry->rule, &hot, page))
			break;
		*frame = entry->frame;
	}
	user_access_end();
	copy_frame_registers(registers, &hot);
	return frame;
}

#endif

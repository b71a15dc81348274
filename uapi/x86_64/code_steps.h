/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * Frame steps for code that has no rule to go by. Each returns whether it has turned @regs into
 * those of the caller, and otherwise leaves them alone.
 */
#ifndef _UAPI_JFRPROF_X86_64_CODE_STEPS_H
#define _UAPI_JFRPROF_X86_64_CODE_STEPS_H

#include "code_follower.h"

#define JFRPROF_EFFORT_PER_CALL_SITE 8
#define JFRPROF_SMALL_FUNCTION 1024 /* bytes */
#define JFRPROF_ENTRY_INSTRUCTIONS 4

/* In generated code no call need precede it: the JVM's interpreter pushes its own. */
static inline int jfrprof_may_be_return_address(struct jfrprof_code_reader *code, __u64 word)
{
	const enum jfrprof_code_kind kind = code->kind_at(code->context, word - 1);
	__u64 target;

	if (kind != JFRPROF_CODE_OF_FILE)
		return kind == JFRPROF_CODE_GENERATED;
	code->effort_left -= JFRPROF_EFFORT_PER_CALL_SITE;
	return jfrprof_call_before(code, word, &target) != JFRPROF_CALL_NONE;
}

static inline int jfrprof_read_return_address(struct jfrprof_code_reader *code, __u64 slot,
					      __u64 *ip)
{
	return !code->read_stack(code->context, slot, ip) &&
	       jfrprof_may_be_return_address(code, *ip);
}

/* Returns to @ip, which was at @slot. The caller's bp is at @bp_slot, or with 0 still in bp. */
static inline void jfrprof_return_to(struct jfrprof_registers *regs, __u64 ip, __u64 slot,
				     __u64 bp_slot)
{
	const struct jfrprof_unwind_rule rule = {
		.lost = (__u16) ~(JFRPROF_REG_KNOWN(JFRPROF_REG_SP) |
				  JFRPROF_REG_KNOWN(JFRPROF_REG_BP)),
	};

	jfrprof_unwind_leave(&rule, regs, slot + 8, slot, ip);
	if (bp_slot)
		jfrprof_unwind_defer(regs, JFRPROF_REG_BP, bp_slot);
}

/* Whether bp points at a frame with a return address: this function's, or one further up. */
static inline int jfrprof_find_frame(struct jfrprof_code_reader *code,
				     const struct jfrprof_registers *regs, __u64 *bp, __u64 *ip)
{
	return !jfrprof_unwind_register(regs, JFRPROF_REG_BP, bp, code->read_stack,
					code->context) &&
	       *bp - regs->gpr[JFRPROF_REG_SP] <= JFRPROF_FOLLOW_MAX_FRAME && !(*bp % 8) &&
	       jfrprof_read_return_address(code, *bp + 8, ip);
}

/* What speaks against bp being the function's own, rather than that of a frame further up. */
enum jfrprof_doubt {
	JFRPROF_NO_DOUBT,
	JFRPROF_SLIGHT_DOUBT,
	JFRPROF_STRONG_DOUBT,
};

/*
 * Among the frames of a JIT that keeps frame pointers, most return addresses below bp are stale.
 * A live one would be at the top of the stack, or follow a call to the code near ip.
 */
static inline int jfrprof_looks_live(struct jfrprof_code_reader *code,
				     const struct jfrprof_registers *regs, __u64 slot, __u64 word)
{
	__u64 target;

	code->effort_left -= JFRPROF_EFFORT_PER_CALL_SITE;
	if (jfrprof_call_before(code, word, &target) == JFRPROF_CALL_DIRECT)
		return regs->ip - target < JFRPROF_SMALL_FUNCTION;
	return slot == regs->gpr[JFRPROF_REG_SP] && (regs->flags & JFRPROF_REGS_EXACT_IP);
}

/*
 * If the frame at @bp, which returns to @ip, were a caller's, then this function's return address
 * would lie between sp and @bp; and next to a copy of @bp, if the function saves it.
 */
static inline enum jfrprof_doubt jfrprof_doubt_about(struct jfrprof_code_reader *code,
						     const struct jfrprof_registers *regs, __u64 bp,
						     __u64 ip)
{
	const int is_among_generated =
		code->kind_at(code->context, ip - 1) == JFRPROF_CODE_GENERATED;
	enum jfrprof_doubt doubt = JFRPROF_NO_DOUBT;
	__u64 slot, word, below = 0;

	for (slot = regs->gpr[JFRPROF_REG_SP]; slot < bp; slot += 8, below = word) {
		if (--code->effort_left <= 0 || code->read_stack(code->context, slot, &word))
			return JFRPROF_STRONG_DOUBT;
		if (!jfrprof_may_be_return_address(code, word))
			continue;
		if (!is_among_generated || below == bp ||
		    jfrprof_looks_live(code, regs, slot, word))
			return JFRPROF_STRONG_DOUBT;
		doubt = JFRPROF_SLIGHT_DOUBT;
	}
	return doubt;
}

/*
 * Whether the function has replaced the bp that @path restores with @bp, a frame that lies no lower.
 * @bp is then surer than sp, which the JVM's adapters move between a call and its callee's frame.
 */
static inline int jfrprof_has_set_bp(struct jfrprof_code_reader *code,
				     const struct jfrprof_registers *regs,
				     const struct jfrprof_path *path, __u64 bp)
{
	const __u64 slot = regs->gpr[JFRPROF_REG_SP] + path->bp_loaded_from;
	__u64 saved;

	return path->bp_loaded_from >= 0 && bp >= slot &&
	       !code->read_stack(code->context, slot, &saved) && saved != bp;
}

static inline int jfrprof_return_by_path(struct jfrprof_code_reader *code,
					 struct jfrprof_registers *regs,
					 const struct jfrprof_path *path)
{
	const __u64 sp = regs->gpr[JFRPROF_REG_SP];
	__u64 ip;

	if (!jfrprof_read_return_address(code, sp + path->sp, &ip))
		return 0;
	jfrprof_return_to(regs, ip, sp + path->sp,
			  path->bp_loaded_from >= 0 ? sp + path->bp_loaded_from : 0);
	return 1;
}

/* Whether the frame at @bp leads to another. */
static inline int jfrprof_frame_is_linked(struct jfrprof_code_reader *code, __u64 bp)
{
	__u64 next;

	return !code->read_stack(code->context, bp, &next) && next > bp &&
	       next - bp <= JFRPROF_FOLLOW_MAX_FRAME;
}

/*
 * A coroutine may call C on its thread's stack, and leave bp on its own. bp is then far from sp, so
 * it counts only if it is a link in a chain of generated frames, and the code goes on to use it.
 */
static inline int jfrprof_step_to_other_stack(struct jfrprof_code_reader *code,
					      struct jfrprof_registers *regs)
{
	struct jfrprof_path path;
	__u64 bp, next, ip;

	if (jfrprof_unwind_register(regs, JFRPROF_REG_BP, &bp, code->read_stack, code->context) ||
	    bp % 8 || code->read_stack(code->context, bp, &next) || next % 8 ||
	    (next && !jfrprof_frame_is_linked(code, bp)) ||
	    code->read_stack(code->context, bp + 8, &ip) ||
	    code->kind_at(code->context, ip - 1) != JFRPROF_CODE_GENERATED ||
	    jfrprof_follow(code, regs, 1, JFRPROF_FOLLOW_FAR, &path) != JFRPROF_FOUND_FRAME_POINTER)
		return 0;
	jfrprof_return_to(regs, ip, bp + 8, bp);
	return 1;
}

/* Whether the code at @ip is about to load the word at the top of the stack into ax. */
static inline int jfrprof_loads_top_into_ax(struct jfrprof_code_reader *code, __u64 ip)
{
	const __u16 pop_ax = 0x58, load = 0x8b, first_push = 0x50, last_pop = 0x5f;
	struct jfrprof_instruction at;
	int left;

	for (left = JFRPROF_ENTRY_INSTRUCTIONS; left && jfrprof_decode(code, ip, &at); left--) {
		code->effort_left -= JFRPROF_EFFORT_PER_INSTRUCTION;
		if (at.opcode >= first_push && at.opcode <= last_pop)
			return at.opcode == pop_ax && !(at.rex & 1);
		if (at.base == JFRPROF_ENCODED_SP || at.rm == JFRPROF_ENCODED_SP)
			return at.opcode == load && !at.reg && at.base == JFRPROF_ENCODED_SP &&
			       at.index == JFRPROF_NO_REGISTER && !at.displacement;
		ip = at.next;
	}
	return 0;
}

/*
 * The JVM's adapters and interpreter move their arguments before they make a frame, and hold their
 * return address in ax meanwhile. No function keeps ax for its caller, so that word is not stale.
 */
static inline int jfrprof_step_from_entry(struct jfrprof_code_reader *code,
					  struct jfrprof_registers *regs)
{
	const unsigned int ax = 0;
	const __u64 sp = regs->gpr[JFRPROF_REG_SP];
	__u64 ip;

	if (!(regs->flags & JFRPROF_REGS_EXACT_IP) || code->read_stack(code->context, sp, &ip) ||
	    code->kind_at(code->context, ip - 1) != JFRPROF_CODE_GENERATED)
		return 0;
	if (!((regs->known & JFRPROF_REG_KNOWN(ax)) && regs->gpr[ax] == ip) &&
	    !jfrprof_loads_top_into_ax(code, regs->ip))
		return 0;
	jfrprof_return_to(regs, ip, sp, 0);
	return 1;
}

/*
 * For JFRPROF_RULE_GENERATED. Code that keeps frame pointers mostly needs no decoding. But bp can
 * also be a plain pointer into the frame, next to a stale address, which seldom has a link as well.
 */
static inline int jfrprof_step_generated(struct jfrprof_code_reader *code,
					 struct jfrprof_registers *regs)
{
	enum jfrprof_finding finding = JFRPROF_FOUND_FRAME_POINTER;
	struct jfrprof_path path = { 0 };
	__u64 bp = 0, ip = 0;
	const int has_frame = jfrprof_find_frame(code, regs, &bp, &ip);
	const enum jfrprof_doubt doubt =
		has_frame ? jfrprof_doubt_about(code, regs, bp, ip) : JFRPROF_STRONG_DOUBT;

	if (doubt || !jfrprof_frame_is_linked(code, bp))
		finding = jfrprof_follow(code, regs, has_frame,
					 doubt == JFRPROF_SLIGHT_DOUBT ? JFRPROF_FOLLOW_BRIEFLY :
									 JFRPROF_FOLLOW_FAR,
					 &path);
	if (finding == JFRPROF_FOUND_RETURN) {
		if (!has_frame || !jfrprof_has_set_bp(code, regs, &path, bp))
			return jfrprof_return_by_path(code, regs, &path);
	} else if (finding != JFRPROF_FOUND_FRAME_POINTER && doubt == JFRPROF_STRONG_DOUBT) {
		return has_frame ? jfrprof_step_from_entry(code, regs) :
				   jfrprof_step_to_other_stack(code, regs);
	}
	jfrprof_return_to(regs, ip, bp + 8, bp);
	return 1;
}

/*
 * For generated code that has no caller to be found. Whoever makes a coroutine's stack lays a return
 * address on it that no call has pushed, and ends the chain of frames with a bp of 0. Neither is
 * enough alone: interpreters push return addresses, and code without frames puts anything in bp.
 */
static inline int jfrprof_is_coroutine_base(struct jfrprof_code_reader *code,
					    const struct jfrprof_registers *regs)
{
	__u64 bp, target;

	return !(regs->flags & JFRPROF_REGS_EXACT_IP) &&
	       !jfrprof_unwind_register(regs, JFRPROF_REG_BP, &bp, code->read_stack,
					code->context) &&
	       !bp && jfrprof_call_before(code, regs->ip, &target) == JFRPROF_CALL_NONE;
}

/*
 * For a leaf whose rule gave a bad return address. Hand-written interpreters describe all their
 * code with one rule, which is wrong in their subroutines.
 */
static inline int jfrprof_step_despite_rule(struct jfrprof_code_reader *code,
					    struct jfrprof_registers *regs)
{
	struct jfrprof_path path = { 0 };
	__u64 bp = 0, ip = 0;
	const int has_frame = jfrprof_find_frame(code, regs, &bp, &ip);
	const enum jfrprof_finding finding =
		jfrprof_follow(code, regs, has_frame, JFRPROF_FOLLOW_FAR, &path);

	if (finding != JFRPROF_FOUND_FRAME_POINTER)
		return finding == JFRPROF_FOUND_RETURN && jfrprof_return_by_path(code, regs, &path);
	jfrprof_return_to(regs, ip, bp + 8, bp);
	return 1;
}

/*
 * For code without a rule in a process that generates some: a JIT's built-in routines follow its
 * conventions, not a compiler's. Either bp is beyond doubt and leads to generated code, or the
 * instructions must show the caller.
 */
static inline int jfrprof_step_built_in(struct jfrprof_code_reader *code,
					struct jfrprof_registers *regs)
{
	__u64 bp = 0, ip = 0;

	if (!jfrprof_find_frame(code, regs, &bp, &ip) || !jfrprof_frame_is_linked(code, bp) ||
	    code->kind_at(code->context, ip - 1) != JFRPROF_CODE_GENERATED ||
	    jfrprof_doubt_about(code, regs, bp, ip))
		return jfrprof_step_despite_rule(code, regs);
	jfrprof_return_to(regs, ip, bp + 8, bp);
	return 1;
}

/*
 * For an interrupted ip that is not in code. A call through a bad pointer has pushed its return
 * address and done nothing else. A return to a bad address leaves sp aligned to 16 instead.
 */
static inline int jfrprof_step_wild_call(struct jfrprof_code_reader *code,
					 struct jfrprof_registers *regs)
{
	const struct jfrprof_unwind_rule nothing_saved = { 0 };
	const __u64 sp = regs->gpr[JFRPROF_REG_SP];
	__u64 ip;

	if (!(regs->flags & JFRPROF_REGS_EXACT_IP) || sp % 16 != 8 ||
	    !jfrprof_read_return_address(code, sp, &ip))
		return 0;
	jfrprof_unwind_leave(&nothing_saved, regs, sp + 8, sp, ip);
	return 1;
}

#endif

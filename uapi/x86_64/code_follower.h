/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * Finds a frame's return address by following its instructions forward, keeping count of sp, until
 * they show where it is. What lies in the frame plays no part, so stale words cannot mislead.
 */
#ifndef _UAPI_JFRPROF_X86_64_CODE_FOLLOWER_H
#define _UAPI_JFRPROF_X86_64_CODE_FOLLOWER_H

#include "decoder.h"

#define JFRPROF_FOLLOW_BRIEFLY 32 /* instructions */
#define JFRPROF_FOLLOW_FAR 400
#define JFRPROF_FOLLOW_MAX_PATHS 8
#define JFRPROF_FOLLOW_MAX_JUMPS 16
#define JFRPROF_FOLLOW_MAX_FRAME (1 << 24)
#define JFRPROF_EFFORT_PER_INSTRUCTION 3
#define JFRPROF_NO_SLOT (-JFRPROF_FOLLOW_MAX_FRAME - 8)

enum jfrprof_finding {
	JFRPROF_FOUND_NOTHING_YET,
	JFRPROF_FOUND_DEAD_END,
	JFRPROF_FOUND_RETURN,	     /* the return address is at the path's sp */
	JFRPROF_FOUND_FRAME_POINTER, /* the code uses bp as it is now, so bp is not a caller's */
};

/* One way through the code. Slots and sp count from the frame's sp as it is now. */
struct jfrprof_path {
	__u64 ip;
	__s32 sp;
	__s32 bp_loaded_from;	  /* where the caller's bp is; JFRPROF_NO_SLOT while it is in bp */
	__s32 bp_saved_at;	  /* where the path has stored bp, which is not there yet */
	__s32 saved_bp_came_from; /* bp_loaded_from at that time */
	__s32 called_at;	  /* the highest sp at a call: the return address lies above it */
	__u8 bp_may_be_frame; /* bp points at what could be a frame, and the path has made no other */
	__u8 bp_may_differ;   /* from what it is now */
};

struct jfrprof_follower {
	struct jfrprof_path path;
	struct jfrprof_path untried[JFRPROF_FOLLOW_MAX_PATHS];
	__u32 jumped_to[JFRPROF_FOLLOW_MAX_JUMPS]; /* the low halves, to stay out of loops */
	unsigned int nr_untried, nr_jumps;
};

static inline enum jfrprof_finding jfrprof_path_move_sp(struct jfrprof_path *path, __s64 by)
{
	by += path->sp;
	if (by % 8 || by > JFRPROF_FOLLOW_MAX_FRAME || by < -JFRPROF_FOLLOW_MAX_FRAME)
		return JFRPROF_FOUND_DEAD_END;
	path->sp = by;
	return JFRPROF_FOUND_NOTHING_YET;
}

static inline void jfrprof_path_save_bp(struct jfrprof_path *path, __s32 slot)
{
	if (path->bp_saved_at >= path->sp)
		return;
	path->bp_saved_at = slot;
	path->saved_bp_came_from = path->bp_loaded_from;
}

static inline void jfrprof_path_load_bp(struct jfrprof_path *path, __s32 slot)
{
	path->bp_loaded_from = slot == path->bp_saved_at ? path->saved_bp_came_from : slot;
}

/* The path can show no return address any more, but can still show a frame pointer. */
static inline enum jfrprof_finding jfrprof_path_lose_sp(struct jfrprof_path *path)
{
	path->called_at = JFRPROF_FOLLOW_MAX_FRAME + 8;
	return path->bp_may_be_frame ? JFRPROF_FOUND_NOTHING_YET : JFRPROF_FOUND_DEAD_END;
}

static inline enum jfrprof_finding jfrprof_path_sp_from_bp(const struct jfrprof_path *path)
{
	return path->bp_may_be_frame ? JFRPROF_FOUND_FRAME_POINTER : JFRPROF_FOUND_DEAD_END;
}

static inline void jfrprof_path_call(struct jfrprof_path *path)
{
	if (path->sp > path->called_at)
		path->called_at = path->sp;
}

/* A call may never return. What follows it is then another function, which starts with no frame. */
static inline enum jfrprof_finding jfrprof_path_return(const struct jfrprof_path *path)
{
	return path->sp < 0 || path->sp <= path->called_at ? JFRPROF_FOUND_DEAD_END :
							     JFRPROF_FOUND_RETURN;
}

static inline enum jfrprof_finding jfrprof_follow_move(struct jfrprof_path *path,
						       const struct jfrprof_instruction *move)
{
	const int stores = move->opcode == 0x89;
	const __u8 to = stores ? move->rm : move->reg, from = stores ? move->reg : move->rm;
	const int uses_slot = move->base == JFRPROF_ENCODED_SP &&
			      move->index == JFRPROF_NO_REGISTER &&
			      (__u32)move->displacement < JFRPROF_FOLLOW_MAX_FRAME;

	if (to == JFRPROF_ENCODED_SP)
		return from == JFRPROF_ENCODED_BP ? jfrprof_path_sp_from_bp(path) :
						    jfrprof_path_lose_sp(path);
	if (to == JFRPROF_ENCODED_BP && from == JFRPROF_ENCODED_SP)
		path->bp_may_be_frame = 0;
	if (uses_slot && to == JFRPROF_ENCODED_BP)
		jfrprof_path_load_bp(path, path->sp + move->displacement);
	else if (uses_slot && from == JFRPROF_ENCODED_BP)
		jfrprof_path_save_bp(path, path->sp + move->displacement);
	return JFRPROF_FOUND_NOTHING_YET;
}

static inline enum jfrprof_finding jfrprof_follow_jump(struct jfrprof_follower *follower,
						       const struct jfrprof_instruction *jump)
{
	const __u64 target = jump->next + jump->immediate;
	unsigned int i;

	for (i = 0; i < follower->nr_jumps; i++)
		if (follower->jumped_to[i] == (__u32)target)
			return JFRPROF_FOUND_DEAD_END;
	if (follower->nr_jumps < JFRPROF_FOLLOW_MAX_JUMPS)
		follower->jumped_to[follower->nr_jumps++] = target;
	follower->path.ip = target;
	return JFRPROF_FOUND_NOTHING_YET;
}

/* The way out of a loop is forward, so only such a branch is kept for later. */
static inline void jfrprof_follow_branch(struct jfrprof_follower *follower,
					 const struct jfrprof_instruction *branch)
{
	if (branch->immediate <= 0 || follower->nr_untried == JFRPROF_FOLLOW_MAX_PATHS)
		return;
	follower->untried[follower->nr_untried] = follower->path;
	follower->untried[follower->nr_untried++].ip += branch->immediate;
}

static inline enum jfrprof_finding jfrprof_follow_push_or_pop(struct jfrprof_path *path,
							      const struct jfrprof_instruction *at)
{
	const unsigned int reg = (at->opcode & 7) | (at->rex & 1) << 3, pops = at->opcode & 8;

	if (pops && reg == JFRPROF_ENCODED_SP)
		return JFRPROF_FOUND_DEAD_END;
	if (pops && reg == JFRPROF_ENCODED_BP)
		jfrprof_path_load_bp(path, path->sp);
	else if (reg == JFRPROF_ENCODED_BP)
		jfrprof_path_save_bp(path, path->sp - 8);
	return jfrprof_path_move_sp(path, pops ? 8 : -8);
}

/* An operation between a register or memory and an immediate. */
static inline enum jfrprof_finding jfrprof_follow_arithmetic(struct jfrprof_path *path,
							     const struct jfrprof_instruction *at)
{
	const __u8 add = 0, sub = 5, cmp = 7;

	if (at->rm != JFRPROF_ENCODED_SP || at->extension == cmp)
		return JFRPROF_FOUND_NOTHING_YET;
	if (at->extension != add && at->extension != sub)
		return jfrprof_path_lose_sp(path);
	return jfrprof_path_move_sp(path,
				    at->extension == add ? at->immediate : -(__s64)at->immediate);
}

static inline enum jfrprof_finding jfrprof_follow_one(struct jfrprof_follower *follower,
						      const struct jfrprof_instruction *at)
{
	const int reg_is_sp = at->reg == JFRPROF_ENCODED_SP,
		  rm_is_sp = at->rm == JFRPROF_ENCODED_SP;
	struct jfrprof_path *path = &follower->path;

	switch (at->opcode) {
	case 0x50 ... 0x5f:
		return jfrprof_follow_push_or_pop(path, at);
	case 0x68: /* push of an immediate, or of the flags */
	case 0x6a:
	case 0x9c:
		return jfrprof_path_move_sp(path, -8);
	case 0x8f: /* pop to memory, or to the flags */
	case 0x9d:
		return jfrprof_path_move_sp(path, 8);
	case 0x81:
	case 0x83:
		return jfrprof_follow_arithmetic(path, at);
	case 0x89:
	case 0x8b:
		return jfrprof_follow_move(path, at);
	case 0x8d: /* lea */
		if (reg_is_sp && at->base == JFRPROF_ENCODED_SP && at->index == JFRPROF_NO_REGISTER)
			return jfrprof_path_move_sp(path, at->displacement);
		return reg_is_sp ? jfrprof_path_lose_sp(path) : JFRPROF_FOUND_NOTHING_YET;
	case 0x01: /* add, and, sub and xchg, in either direction, and cmov */
	case 0x03:
	case 0x21:
	case 0x23:
	case 0x29:
	case 0x2b:
	case 0x87:
	case JFRPROF_OPCODE_TWO_BYTE | 0x40 ... JFRPROF_OPCODE_TWO_BYTE | 0x4f:
		return reg_is_sp || rm_is_sp ? jfrprof_path_lose_sp(path) :
					       JFRPROF_FOUND_NOTHING_YET;
	case 0xc9: /* leave */
		return jfrprof_path_sp_from_bp(path);
	case 0xc2:
	case 0xc3:
		return jfrprof_path_return(path);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case JFRPROF_OPCODE_TWO_BYTE | 0x80 ... JFRPROF_OPCODE_TWO_BYTE | 0x8f:
		jfrprof_follow_branch(follower, at);
		return JFRPROF_FOUND_NOTHING_YET;
	case 0xe9:
	case 0xeb:
		return jfrprof_follow_jump(follower, at);
	case 0xe8: /* a call to the next instruction only pushes its address */
		jfrprof_path_call(path);
		return jfrprof_path_move_sp(path, at->immediate ? 0 : -8);
	case 0xff: /* inc, dec, two calls, two jumps and push */
		if (at->extension == 2)
			jfrprof_path_call(path);
		if (at->extension == 6)
			return jfrprof_path_move_sp(path, -8);
		return at->extension > 2 ? JFRPROF_FOUND_DEAD_END : JFRPROF_FOUND_NOTHING_YET;
	default:
		return JFRPROF_FOUND_NOTHING_YET;
	}
}

/* Errs toward yes: a vector register or a part of an opcode can have bp's number too. */
static inline int jfrprof_may_change_bp(const struct jfrprof_instruction *at)
{
	const __u16 pop_bp = 0x5d, set_bp = 0xbd;
	const int has_no_reg = at->opcode == 0x81 || at->opcode == 0x83;

	return (at->reg == JFRPROF_ENCODED_BP && !has_no_reg) || at->rm == JFRPROF_ENCODED_BP ||
	       ((at->opcode == pop_bp || at->opcode == set_bp) && !(at->rex & 1));
}

/* Whether @at, at @address, is the `mov %rsp, %rbp` that follows `push %rbp` in a prologue. */
static inline int jfrprof_sets_up_frame(struct jfrprof_code_reader *code, __u64 address,
					const struct jfrprof_instruction *at)
{
	const __u8 sp = JFRPROF_ENCODED_SP, bp = JFRPROF_ENCODED_BP, push_bp = 0x55;

	return ((at->opcode == 0x89 && at->rm == bp && at->reg == sp) ||
		(at->opcode == 0x8b && at->reg == bp && at->rm == sp)) &&
	       jfrprof_code_byte(code, address - 1) == push_bp;
}

static inline enum jfrprof_finding jfrprof_follow_next(struct jfrprof_code_reader *code,
						       struct jfrprof_follower *follower,
						       enum jfrprof_code_kind kind)
{
	struct jfrprof_path *path = &follower->path;
	struct jfrprof_instruction at;
	enum jfrprof_finding finding;

	if (code->kind_at(code->context, path->ip) != kind || !jfrprof_decode(code, path->ip, &at))
		return JFRPROF_FOUND_DEAD_END;
	/* Zeros decode, but are room that no code has been written to. */
	if (!at.opcode && !at.reg && !at.base)
		return JFRPROF_FOUND_DEAD_END;
	/* Only a frame pointer has the function's locals below it. */
	if (at.base == JFRPROF_ENCODED_BP && at.displacement < 0 && path->bp_may_be_frame &&
	    !path->bp_may_differ)
		return JFRPROF_FOUND_FRAME_POINTER;
	if (jfrprof_sets_up_frame(code, path->ip, &at)) {
		path->sp += 8;
		return jfrprof_path_return(path);
	}
	path->ip = at.next;
	finding = jfrprof_follow_one(follower, &at);
	path->bp_may_differ |= jfrprof_may_change_bp(&at);
	return finding;
}

/* Where sp will be, counted from now, once the word that bp points at is off the stack; or 0. */
static inline __s64 jfrprof_sp_past_bp(struct jfrprof_code_reader *code,
				       const struct jfrprof_registers *regs)
{
	__u64 bp;

	if (jfrprof_unwind_register(regs, JFRPROF_REG_BP, &bp, code->read_stack, code->context))
		return 0;
	return bp + 8 - regs->gpr[JFRPROF_REG_SP];
}

/* Only its owner takes a frame off the stack. The JVM's stubs do so, and then leave by a jump. */
static inline int jfrprof_path_drops_frame(const struct jfrprof_path *path, __s64 sp_past_bp)
{
	return sp_past_bp > 0 && path->sp == sp_past_bp && path->bp_may_be_frame &&
	       path->called_at < path->sp;
}

/*
 * Follows the code from @regs, for @left instructions at most. With JFRPROF_FOUND_RETURN, @found is
 * the path that got there.
 */
static inline enum jfrprof_finding jfrprof_follow(struct jfrprof_code_reader *code,
						  const struct jfrprof_registers *regs,
						  int bp_may_be_frame, unsigned int left,
						  struct jfrprof_path *found)
{
	const enum jfrprof_code_kind kind = code->kind_at(code->context, regs->ip);
	const __s64 sp_past_bp = bp_may_be_frame ? jfrprof_sp_past_bp(code, regs) : 0;
	struct jfrprof_follower follower;

	follower.nr_untried = follower.nr_jumps = 0;
	follower.path = (struct jfrprof_path){
		.ip = regs->ip,
		.bp_saved_at = JFRPROF_NO_SLOT,
		.saved_bp_came_from = JFRPROF_NO_SLOT,
		.bp_loaded_from = JFRPROF_NO_SLOT,
		.bp_may_be_frame = bp_may_be_frame,
		.called_at = regs->flags & JFRPROF_REGS_EXACT_IP ? JFRPROF_NO_SLOT : 0,
	};
	while (kind && left-- && (code->effort_left -= JFRPROF_EFFORT_PER_INSTRUCTION) > 0) {
		const enum jfrprof_finding finding = jfrprof_follow_next(code, &follower, kind);

		if (!finding && jfrprof_path_drops_frame(&follower.path, sp_past_bp))
			return JFRPROF_FOUND_FRAME_POINTER;
		if (finding == JFRPROF_FOUND_DEAD_END && follower.nr_untried) {
			follower.path = follower.untried[--follower.nr_untried];
		} else if (finding) {
			*found = follower.path;
			return finding;
		}
	}
	return JFRPROF_FOUND_DEAD_END;
}

#endif

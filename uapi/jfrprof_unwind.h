/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * The x86-64 unwind-table format, and the frame step that the module and the reader share.
 *
 * A file's table is three arrays:
 *
 *	__u32 starts[nr_rows];			file offsets, strictly ascending
 *	__u16 rule_of_row[nr_rows];		indices into rules[]
 *	struct jfrprof_unwind_rule rules[nr_rules];
 *
 * A row holds from its start up to the next row's. Its rule says how to find the CFA (the stack
 * pointer as it was before the call), below which the return address lies.
 */
#ifndef _UAPI_JFRPROF_UNWIND_H
#define _UAPI_JFRPROF_UNWIND_H

#include <linux/types.h>

#include "jfrprof_ring.h"

#define JFRPROF_UNWIND_VERSION 1

#define JFRPROF_UNWIND_INLINE static __inline__ __attribute__((__always_inline__, __unused__))

enum jfrprof_rule_kind {
	/* Nothing is known about this code: the stack is truncated here. */
	JFRPROF_RULE_NONE = 0,
	/* CFA = sp + offset */
	JFRPROF_RULE_SP,
	/* CFA = base + offset */
	JFRPROF_RULE_REGISTER,
	/* CFA = *(base + offset) + addend */
	JFRPROF_RULE_LOADED,
	/* CFA = *(base + offset + 8 * operand) + addend */
	JFRPROF_RULE_LOADED_INDEXED,
	/* CFA = sp + offset, and 8 more from byte `addend` of each 16-byte entry on */
	JFRPROF_RULE_PLT,
	/* CFA = base + offset, and the return address is in the register `operand` */
	JFRPROF_RULE_RETURN_IN_REGISTER,
	/* sp points at the ucontext that the kernel pushed for a signal handler. */
	JFRPROF_RULE_SIGNAL,
	/* CFA = bp + 16, with the caller's bp at *bp. Needs no other field. */
	JFRPROF_RULE_FRAME_POINTER,
	/* On Go's system stack: CFA = g->m->curg->sched.sp + 8, with curg at `offset` in m. */
	JFRPROF_RULE_GO_SYSTEM_STACK,
	/* In a call from Go to C: base + offset holds a depth in a goroutine's stack, then its g. */
	JFRPROF_RULE_GO_C_CALL,
	/* The outermost frame: the stack is complete. */
	JFRPROF_RULE_END,
	/* Generated code: no rule, but the walker may find the caller from the instructions. */
	JFRPROF_RULE_GENERATED,
};

/* Flags of a rule. JFRPROF_RULE_SP takes none. */
#define JFRPROF_RULE_SAVED_FROM_BP 0x1	/* bp_slot and bx_slot count from bp, not from CFA - 8 */
#define JFRPROF_RULE_SWITCHES_STACK 0x2 /* the caller's frame may lie at a lower address */
#define JFRPROF_RULE_INTERRUPTS 0x4	/* the caller made no call: it resumes at an exact ip */
#define JFRPROF_RULE_ENDS_IN_NEW_THREAD 0x8 /* just after clone(): complete if ax is 0 */
#define JFRPROF_RULE_ALL_FLAGS 0xf

struct jfrprof_unwind_rule {
	__u8 kind;    /* enum jfrprof_rule_kind */
	__u8 flags;   /* JFRPROF_RULE_* */
	__u8 base;    /* a register */
	__u8 operand; /* a register */
	__s32 offset;
	/*
	 * Where the caller's bp and bx are saved, in bytes from the return address; 0 if they are
	 * not. With JFRPROF_RULE_SAVED_FROM_BP, bp is always saved.
	 */
	__s16 bp_slot;
	__s16 bx_slot;
	__u16 lost; /* a bit for each other register that no longer holds the caller's value */
	__s16 addend;
};

/* Reads 8 bytes of the target's memory. Returns 0 on success. */
typedef int (*jfrprof_unwind_read_fn)(void *context, __u64 address, __u64 *value);

/*
 * Most saved registers are never needed, so a step only notes where they are: with this bit set
 * in jfrprof_registers.known, gpr[reg] is the address of the value. sp is never deferred.
 */
#define JFRPROF_REG_DEFERRED(reg) (0x10000u << (reg))
#define JFRPROF_REG_KNOWN(reg) (1u << (reg))

/* jfrprof_unwind_step() is memory-safe for every rule that passes. */
JFRPROF_UNWIND_INLINE int jfrprof_unwind_rule_valid(const struct jfrprof_unwind_rule *rule)
{
	if (rule->kind > JFRPROF_RULE_GENERATED || (rule->flags & ~JFRPROF_RULE_ALL_FLAGS))
		return 0;
	if (rule->base >= JFRPROF_NR_REGS || rule->operand >= JFRPROF_NR_REGS)
		return 0;
	if (rule->lost & JFRPROF_REG_KNOWN(JFRPROF_REG_SP))
		return 0;
	/* The fast path has no progress check of its own. */
	return rule->kind != JFRPROF_RULE_SP || (rule->offset >= 8 && !rule->flags);
}

/* Returns the row that holds @offset, or -1 if it lies before the first. */
JFRPROF_UNWIND_INLINE long jfrprof_unwind_find_row(const __u32 *starts, __u32 nr_rows, __u64 offset)
{
	const __u32 *row = starts;
	unsigned long left = nr_rows;

	if (!left || offset < *row || offset > 0xffffffffu)
		return -1;
	while (left > 1) {
		unsigned long half = left / 2;

		if (row[half] <= (__u32)offset)
			row += half;
		left -= half;
	}
	return row - starts;
}

JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_register(const struct jfrprof_registers *regs, unsigned int reg, __u64 *value,
			jfrprof_unwind_read_fn read, void *context)
{
	if (!(regs->known & JFRPROF_REG_KNOWN(reg)))
		return JFRPROF_STACK_UNKNOWN_REGISTER;
	*value = regs->gpr[reg];
	if ((regs->known & JFRPROF_REG_DEFERRED(reg)) && read(context, *value, value))
		return JFRPROF_STACK_UNREADABLE;
	return JFRPROF_STACK_CONTINUES;
}

/*
 * Loads every deferred register. Call it before handing @regs to a walker that sees only the
 * stack from sp up: their slots lie in frames that have been left behind.
 */
JFRPROF_UNWIND_INLINE void jfrprof_unwind_settle(struct jfrprof_registers *regs,
						 jfrprof_unwind_read_fn read, void *context)
{
	__u32 deferred = regs->known >> JFRPROF_NR_REGS;

	for (; deferred; deferred &= deferred - 1) {
		unsigned int reg = __builtin_ctz(deferred);

		if (jfrprof_unwind_register(regs, reg, &regs->gpr[reg], read, context))
			regs->known &= ~JFRPROF_REG_KNOWN(reg);
		regs->known &= ~JFRPROF_REG_DEFERRED(reg);
	}
}

JFRPROF_UNWIND_INLINE void jfrprof_unwind_defer(struct jfrprof_registers *regs, unsigned int reg,
						__u64 address)
{
	regs->gpr[reg] = address;
	regs->known |= JFRPROF_REG_KNOWN(reg) | JFRPROF_REG_DEFERRED(reg);
}

/* Makes @regs the caller's. */
JFRPROF_UNWIND_INLINE void jfrprof_unwind_leave(const struct jfrprof_unwind_rule *rule,
						struct jfrprof_registers *regs, __u64 cfa,
						__u64 slots, __u64 ip)
{
	regs->ip = ip;
	regs->gpr[JFRPROF_REG_SP] = cfa;
	regs->flags &= ~JFRPROF_REGS_EXACT_IP;
	regs->known &= ~(__u32)rule->lost;
	if (rule->bp_slot)
		jfrprof_unwind_defer(regs, JFRPROF_REG_BP, slots + rule->bp_slot);
	if (rule->bx_slot)
		jfrprof_unwind_defer(regs, JFRPROF_REG_BX, slots + rule->bx_slot);
}

JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_signal(struct jfrprof_registers *regs, jfrprof_unwind_read_fn read, void *context)
{
	/* For each DWARF register, a nibble with its place in struct sigcontext. */
	const __u64 places = 0x76543210fa89becdull;
	const __u64 sigcontext = regs->gpr[JFRPROF_REG_SP] + 40;
	unsigned int reg;
	__u64 sp, ip;

	if (read(context, sigcontext + 15 * sizeof(sp), &sp) ||
	    read(context, sigcontext + 16 * sizeof(ip), &ip))
		return JFRPROF_STACK_UNREADABLE;
	/* ip can be 0, after a call through a null pointer. */
	if (!sp)
		return JFRPROF_STACK_BAD_ADDRESS;
	/* The handler may have had a stack of its own, so sp can move either way. */
	if (sp == regs->gpr[JFRPROF_REG_SP])
		return JFRPROF_STACK_NO_PROGRESS;
	for (reg = 0; reg < JFRPROF_NR_REGS; reg++)
		jfrprof_unwind_defer(regs, reg, sigcontext + 8 * ((places >> (4 * reg)) & 15));
	regs->known &= ~JFRPROF_REG_DEFERRED(JFRPROF_REG_SP);
	regs->gpr[JFRPROF_REG_SP] = sp;
	regs->ip = ip;
	regs->flags |= JFRPROF_REGS_EXACT_IP;
	return JFRPROF_STACK_CONTINUES;
}

/*
 * Code that keeps a frame pointer has none in its first two instructions and its last, where
 * following bp would skip the caller. Returns the CFA's distance from sp there, and 0 elsewhere
 * or if the code cannot be read.
 */
JFRPROF_UNWIND_INLINE unsigned int jfrprof_unwind_frameless(const struct jfrprof_registers *regs,
							    jfrprof_unwind_read_fn read,
							    void *context)
{
	const __u32 push_bp = 0x55, ret = 0xc3, endbr64 = 0xfa1e0ff3;
	const __u32 mov_sp_bp = 0xe58948, mov_sp_bp_reversed = 0xec8b48;
	__u32 depth = 16, next;
	__u64 code;

	if (!(regs->flags & JFRPROF_REGS_EXACT_IP) || read(context, regs->ip, &code))
		return 0;
	if ((code & 0xff) == ret)
		return 8;
	if ((__u32)code == endbr64)
		code >>= 32;
	if ((code & 0xff) == push_bp) {
		code >>= 8;
		depth = 8;
	}
	next = code & 0xffffff;
	return next == mov_sp_bp || next == mov_sp_bp_reversed ? depth : 0;
}

/* Go keeps the current g in r14; the offsets used here have held since it began to. */
JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_goroutine_cfa(const struct jfrprof_unwind_rule *rule, __u64 g, __u64 *cfa,
			     jfrprof_unwind_read_fn read, void *context)
{
	const __u64 g_m = 48, g_sched_sp = 56, m_g0 = 0;
	__u64 m, g0, curg;

	if (read(context, g + g_m, &m) || read(context, m + m_g0, &g0))
		return JFRPROF_STACK_UNREADABLE;
	if (g0 != g)
		return JFRPROF_STACK_UNKNOWN_REGISTER;
	if (read(context, m + rule->offset, &curg) || read(context, curg + g_sched_sp, cfa))
		return JFRPROF_STACK_UNREADABLE;
	*cfa += 8;
	return JFRPROF_STACK_CONTINUES;
}

/* @cfa starts as the address of the depth. Without a g, that is the caller's sp itself. */
JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_go_caller_cfa(__u64 *cfa, jfrprof_unwind_read_fn read, void *context)
{
	const __u64 g_stack_top = 8;
	__u64 depth, g, top = 0;

	if (read(context, *cfa, &depth) || read(context, *cfa + 8, &g) ||
	    (g && read(context, g + g_stack_top, &top)))
		return JFRPROF_STACK_UNREADABLE;
	*cfa = (g ? top - depth : depth) + 8;
	return JFRPROF_STACK_CONTINUES;
}

JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_cfa(const struct jfrprof_unwind_rule *rule, const struct jfrprof_registers *regs,
		   __u64 *cfa, jfrprof_unwind_read_fn read, void *context)
{
	enum jfrprof_stack_end end;
	__u64 base, index = 0;

	end = jfrprof_unwind_register(regs, rule->base, &base, read, context);
	if (end)
		return end;
	*cfa = base + rule->offset;
	switch (rule->kind) {
	case JFRPROF_RULE_LOADED_INDEXED:
		end = jfrprof_unwind_register(regs, rule->operand, &index, read, context);
		if (end)
			return end;
		__attribute__((__fallthrough__));
	case JFRPROF_RULE_LOADED:
		if (read(context, *cfa + 8 * index, cfa))
			return JFRPROF_STACK_UNREADABLE;
		*cfa += rule->addend;
		break;
	case JFRPROF_RULE_PLT:
		if ((int)(regs->ip & 15) >= rule->addend)
			*cfa += 8;
		break;
	case JFRPROF_RULE_GO_SYSTEM_STACK:
		return jfrprof_unwind_goroutine_cfa(rule, base, cfa, read, context);
	case JFRPROF_RULE_GO_C_CALL:
		return jfrprof_unwind_go_caller_cfa(cfa, read, context);
	}
	return JFRPROF_STACK_CONTINUES;
}

/* Every rule that has a CFA, but for the two most common. */
JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_general(const struct jfrprof_unwind_rule *rule, struct jfrprof_registers *regs,
		       jfrprof_unwind_read_fn read, void *context)
{
	__u64 lowest = regs->gpr[JFRPROF_REG_SP] + 8, cfa, slots, ip = 0;
	enum jfrprof_stack_end end = jfrprof_unwind_cfa(rule, regs, &cfa, read, context);

	if (end)
		return end;
	if ((rule->flags & JFRPROF_RULE_ENDS_IN_NEW_THREAD) &&
	    !jfrprof_unwind_register(regs, 0, &ip, read, context) && !ip)
		return JFRPROF_STACK_COMPLETE;
	/* Only an interrupted frame can be empty, so two steps always move sp. */
	if (rule->kind == JFRPROF_RULE_RETURN_IN_REGISTER && (regs->flags & JFRPROF_REGS_EXACT_IP))
		lowest -= 8;
	if (cfa < lowest && !(rule->flags & JFRPROF_RULE_SWITCHES_STACK))
		return JFRPROF_STACK_NO_PROGRESS;
	slots = cfa - 8;
	if (rule->kind == JFRPROF_RULE_RETURN_IN_REGISTER)
		end = jfrprof_unwind_register(regs, rule->operand, &ip, read, context);
	else if (read(context, slots, &ip))
		end = JFRPROF_STACK_UNREADABLE;
	if (!end && (rule->flags & JFRPROF_RULE_SAVED_FROM_BP))
		end = jfrprof_unwind_register(regs, JFRPROF_REG_BP, &slots, read, context);
	if (end || !ip)
		return end ? end : JFRPROF_STACK_BAD_ADDRESS;
	jfrprof_unwind_leave(rule, regs, cfa, slots, ip);
	if (rule->flags & JFRPROF_RULE_SAVED_FROM_BP)
		jfrprof_unwind_defer(regs, JFRPROF_REG_BP, slots + rule->bp_slot);
	if (rule->flags & JFRPROF_RULE_INTERRUPTS)
		regs->flags |= JFRPROF_REGS_EXACT_IP;
	return JFRPROF_STACK_CONTINUES;
}

JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_frame_pointer(struct jfrprof_registers *regs, jfrprof_unwind_read_fn read,
			     void *context)
{
	const unsigned int depth = jfrprof_unwind_frameless(regs, read, context);
	const struct jfrprof_unwind_rule rule = {
		.bp_slot = depth ? 0 : -8,
		.lost = depth ? 0 : (__u16)~JFRPROF_REG_KNOWN(JFRPROF_REG_SP),
	};
	__u64 cfa = regs->gpr[JFRPROF_REG_SP] + depth, ip;

	if (!depth) {
		enum jfrprof_stack_end end;

		end = jfrprof_unwind_register(regs, JFRPROF_REG_BP, &cfa, read, context);
		if (end)
			return end;
		if (cfa < regs->gpr[JFRPROF_REG_SP] || cfa % 8)
			return JFRPROF_STACK_NO_PROGRESS;
		cfa += 16;
	}
	if (read(context, cfa - 8, &ip))
		return JFRPROF_STACK_UNREADABLE;
	if (!ip)
		return JFRPROF_STACK_BAD_ADDRESS;
	jfrprof_unwind_leave(&rule, regs, cfa, cfa - 8, ip);
	return JFRPROF_STACK_CONTINUES;
}

/*
 * Turns @regs, whose sp must be known, into those of the caller and returns
 * JFRPROF_STACK_CONTINUES; or leaves them alone and says why the stack ends. Signal frames and
 * stack switches can form a cycle, so the walker must bound the depth.
 *
 * Context: any that @read allows.
 */
JFRPROF_UNWIND_INLINE enum jfrprof_stack_end
jfrprof_unwind_step(const struct jfrprof_unwind_rule *rule, struct jfrprof_registers *regs,
		    jfrprof_unwind_read_fn read, void *context)
{
	if (__builtin_expect(rule->kind == JFRPROF_RULE_SP, 1)) {
		__u64 cfa = regs->gpr[JFRPROF_REG_SP] + rule->offset, ip;

		if (read(context, cfa - 8, &ip))
			return JFRPROF_STACK_UNREADABLE;
		if (!ip)
			return JFRPROF_STACK_BAD_ADDRESS;
		jfrprof_unwind_leave(rule, regs, cfa, cfa - 8, ip);
		return JFRPROF_STACK_CONTINUES;
	}
	switch (rule->kind) {
	case JFRPROF_RULE_NONE:
	case JFRPROF_RULE_GENERATED:
		return JFRPROF_STACK_NO_RULE;
	case JFRPROF_RULE_END:
		return JFRPROF_STACK_COMPLETE;
	case JFRPROF_RULE_SIGNAL:
		return jfrprof_unwind_signal(regs, read, context);
	case JFRPROF_RULE_FRAME_POINTER:
		return jfrprof_unwind_frame_pointer(regs, read, context);
	default:
		return jfrprof_unwind_general(rule, regs, read, context);
	}
}

#endif

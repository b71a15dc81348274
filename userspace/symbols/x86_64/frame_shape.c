// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/frame_shape.h"

#include <sys/syscall.h>

#include "symbols/x86_64/haskell.h"
#include "symbols/x86_64/realigned_frame.h"

#define MAX_HEIGHT (1 << 30)
#define UNKNOWN_HEIGHT (-1)

#define AX_BIT JFRPROF_REG_KNOWN(0)
#define BX_BIT JFRPROF_REG_KNOWN(JFRPROF_REG_BX)
#define BP_BIT JFRPROF_REG_KNOWN(JFRPROF_REG_BP)
#define R12_TO_R15_BITS 0xf000
/* Scratch registers are not tracked, as in CFI: a caller cannot be relying on one that changes. */
#define CALLEE_SAVED_BITS (BX_BIT | BP_BIT | R12_TO_R15_BITS)

struct frame_shape frame_shape_guess_frame_pointer(void)
{
	return (struct frame_shape){
		.height = UNKNOWN_HEIGHT,
		.bp_slot = -8,
		.flags = SHAPE_HAS_FRAME_POINTER | SHAPE_FRAME_IS_GUESSED,
		.lost = BP_BIT | BX_BIT,
	};
}

/* The slot that sp points at. */
static int32_t top_slot(const struct frame_shape *shape)
{
	return 8 - shape->height;
}

static int16_t *slot_of(struct frame_shape *shape, uint8_t reg)
{
	if (reg == JFRPROF_REG_BP)
		return &shape->bp_slot;
	return reg == JFRPROF_REG_BX ? &shape->bx_slot : NULL;
}

static enum shape_change set_height(struct frame_shape *shape, int64_t height)
{
	if (height < 8 || height > MAX_HEIGHT)
		return SHAPE_IMPOSSIBLE;
	shape->height = (int32_t)height;
	if (shape->bp_slot < top_slot(shape))
		shape->bp_slot = 0;
	if (shape->bx_slot < top_slot(shape))
		shape->bx_slot = 0;
	return SHAPE_KNOWN;
}

static enum shape_change grow(struct frame_shape *shape, int64_t bytes)
{
	if (shape->height == UNKNOWN_HEIGHT)
		return SHAPE_KNOWN;
	/* After alloca(), paths differ in height and only the frame pointer is to be believed. */
	if ((shape->flags & SHAPE_HAS_FRAME_POINTER) && shape->height + bytes < 16) {
		shape->height = UNKNOWN_HEIGHT;
		return SHAPE_KNOWN;
	}
	return set_height(shape, shape->height + bytes);
}

static enum shape_change push(struct frame_shape *shape, uint8_t reg)
{
	int16_t *slot = slot_of(shape, reg);
	enum shape_change change;

	if (shape->flags & SHAPE_RETURN_IN_REGISTER) {
		shape->flags &= ~SHAPE_RETURN_IN_REGISTER;
		return reg == shape->return_register ? set_height(shape, 8) : SHAPE_IMPOSSIBLE;
	}
	change = grow(shape, 8);
	if (slot && !*slot && !(shape->lost & JFRPROF_REG_KNOWN(reg)) &&
	    shape->height != UNKNOWN_HEIGHT && top_slot(shape) >= INT16_MIN)
		*slot = (int16_t)top_slot(shape);
	return change;
}

/* Code that is tried with another function's shape can have the right height by chance. */
static bool restores_from_wrong_slot(const struct frame_shape *shape, uint8_t reg)
{
	if (reg == INSTRUCTION_NO_REGISTER || !(JFRPROF_REG_KNOWN(reg) & CALLEE_SAVED_BITS) ||
	    (shape->flags & SHAPE_HAS_FRAME_POINTER) || !top_slot(shape))
		return false;
	if ((reg == JFRPROF_REG_BP && !shape->bp_slot) ||
	    (reg == JFRPROF_REG_BX && !shape->bx_slot))
		return true;
	return (shape->bp_slot == top_slot(shape) && reg != JFRPROF_REG_BP) ||
	       (shape->bx_slot == top_slot(shape) && reg != JFRPROF_REG_BX);
}

static enum shape_change pop(struct frame_shape *shape, uint8_t reg)
{
	int16_t *slot = slot_of(shape, reg);

	if (reg == JFRPROF_REG_BP && (shape->flags & SHAPE_HAS_FRAME_POINTER) &&
	    shape->height <= 16) {
		shape->flags ^= SHAPE_HAS_FRAME_POINTER;
		shape->flags &= ~SHAPE_FRAME_IS_GUESSED;
		shape->flags |= SHAPE_LEFT_FRAME;
		shape->height = 16;
	}
	if (restores_from_wrong_slot(shape, reg))
		return SHAPE_IMPOSSIBLE;
	if (slot && *slot && *slot == top_slot(shape))
		shape->lost &= ~JFRPROF_REG_KNOWN(reg);
	if (shape->height == 8 && !shape->flags && reg != INSTRUCTION_NO_REGISTER) {
		shape->flags = SHAPE_RETURN_IN_REGISTER;
		shape->return_register = reg;
		shape->height = 0;
		return SHAPE_KNOWN;
	}
	return grow(shape, -8);
}

static enum shape_change move_sp(struct frame_shape *shape, const struct instruction *instruction)
{
	bool has_frame_pointer = shape->flags & SHAPE_HAS_FRAME_POINTER;

	switch (instruction->kind) {
	case INSTRUCTION_PUSH:
		return push(shape, instruction->reg);
	case INSTRUCTION_POP:
		return pop(shape, instruction->reg);
	case INSTRUCTION_ADD_TO_SP:
		return grow(shape, -instruction->amount);
	case INSTRUCTION_LEAVE:
		if (!has_frame_pointer)
			return SHAPE_IMPOSSIBLE;
		shape->height = 16;
		return pop(shape, JFRPROF_REG_BP);
	case INSTRUCTION_SP_FROM_BP:
		return has_frame_pointer ? set_height(shape, 16 - instruction->amount) :
					   SHAPE_UNKNOWN;
	case INSTRUCTION_SET_SP:
		shape->height = UNKNOWN_HEIGHT;
		return has_frame_pointer ? SHAPE_KNOWN : SHAPE_UNKNOWN;
	default:
		return SHAPE_KNOWN;
	}
}

static void follow_clone(struct frame_shape *shape, const struct instruction *instruction)
{
	if (instruction->kind == INSTRUCTION_SYSCALL && (shape->flags & SHAPE_BEFORE_CLONE))
		shape->flags ^= SHAPE_BEFORE_CLONE | SHAPE_AFTER_CLONE;
	else if (instruction->kind == INSTRUCTION_CLEAR_BP && (shape->flags & SHAPE_AFTER_CLONE))
		shape->flags = SHAPE_OUTERMOST;
	else if (instruction->written & AX_BIT)
		shape->flags &= ~(SHAPE_BEFORE_CLONE | SHAPE_AFTER_CLONE);
	if (instruction->kind == INSTRUCTION_SET_AX &&
	    (instruction->amount == SYS_clone || instruction->amount == SYS_clone3))
		shape->flags |= SHAPE_BEFORE_CLONE;
}

/* Entry code has no caller, so it neither saves registers, makes a frame nor returns. */
static bool suits_outermost(const struct instruction *instruction)
{
	if (instruction->kind == INSTRUCTION_PUSH && instruction->reg != INSTRUCTION_NO_REGISTER)
		return !(JFRPROF_REG_KNOWN(instruction->reg) & CALLEE_SAVED_BITS);
	if (instruction->kind == INSTRUCTION_ADD_TO_SP)
		return instruction->amount >= 0;
	return instruction->kind != INSTRUCTION_RETURN;
}

/*
 * A frame pointer shows itself when sp is loaded from bp, and bp is then popped. If calls follow
 * instead, bp only held sp while arguments were pushed.
 */
static bool belies_guess(const struct frame_shape *shape, const struct instruction *instruction)
{
	if (shape->height != UNKNOWN_HEIGHT)
		return instruction->kind == INSTRUCTION_CALL;
	return instruction->kind == INSTRUCTION_POP && instruction->reg == JFRPROF_REG_BP;
}

static enum shape_change apply_to_frame(struct frame_shape *shape,
					const struct instruction *instruction)
{
	enum shape_change change;

	follow_clone(shape, instruction);
	if (shape->flags & SHAPE_OUTERMOST) {
		*shape = (struct frame_shape){ .flags = SHAPE_OUTERMOST };
		return suits_outermost(instruction) ? SHAPE_KNOWN : SHAPE_IMPOSSIBLE;
	}
	/* The last pop is believed only where the code then puts the address back at once. */
	if ((shape->flags & SHAPE_RETURN_IN_REGISTER) &&
	    ((instruction->written & JFRPROF_REG_KNOWN(shape->return_register)) ||
	     (instruction->kind != INSTRUCTION_PUSH && instruction->kind != INSTRUCTION_SET_AX &&
	      instruction->kind != INSTRUCTION_SYSCALL)))
		return SHAPE_IMPOSSIBLE;
	/* A second prologue is the next function's, fallen into from a call that never returns. */
	if ((shape->flags & SHAPE_HAS_FRAME_POINTER) &&
	    (instruction->kind == INSTRUCTION_BP_FROM_SP ||
	     (instruction->kind == INSTRUCTION_PUSH && instruction->reg == JFRPROF_REG_BP)))
		return SHAPE_IMPOSSIBLE;
	/* A realigned frame ends so, and this one was taken for a plain frame. */
	if (instruction->kind == INSTRUCTION_SET_SP && (shape->flags & SHAPE_LEFT_FRAME) &&
	    !(shape->flags & SHAPE_HAS_FRAME_POINTER))
		return SHAPE_IMPOSSIBLE;
	if ((shape->flags & SHAPE_FRAME_IS_GUESSED) && belies_guess(shape, instruction))
		return SHAPE_IMPOSSIBLE;
	shape->lost |= instruction->written & (BX_BIT | BP_BIT);
	change = move_sp(shape, instruction);
	/* Some JITs' built-in code goes on to drop its arguments, from under the return address. */
	if (change == SHAPE_IMPOSSIBLE && (shape->flags & SHAPE_LEFT_FRAME))
		return SHAPE_UNKNOWN;
	if (instruction->kind == INSTRUCTION_BP_FROM_SP && shape->bp_slot == -8 &&
	    shape->height - instruction->amount == 16) {
		shape->flags |= SHAPE_HAS_FRAME_POINTER;
	} else if ((instruction->written & BP_BIT) && (shape->flags & SHAPE_HAS_FRAME_POINTER) &&
		   change == SHAPE_KNOWN) {
		/* V8 drops a frame so, before a tail call that moves the return address. */
		change = SHAPE_UNKNOWN;
	}
	return change;
}

enum shape_change frame_shape_apply(struct frame_shape *shape,
				    const struct instruction *instruction)
{
	enum shape_change change;

	/* Most instructions. */
	if (instruction->kind == INSTRUCTION_PLAIN &&
	    !(instruction->written & ~shape->lost & BX_BIT) && !(instruction->written & BP_BIT) &&
	    !(shape->flags & ~SHAPE_HAS_FRAME_POINTER))
		return SHAPE_KNOWN;
	if (shape->flags & SHAPE_HASKELL)
		return haskell_apply(shape, instruction);
	if (realigned_frame_enter_or_leave(shape, instruction))
		return SHAPE_KNOWN;
	change = apply_to_frame(shape, instruction);
	return change == SHAPE_KNOWN ? realigned_frame_track_cfa(shape, instruction) : change;
}

static bool slots_agree(int16_t a, int16_t b)
{
	return !a || !b || a == b;
}

bool frame_shapes_agree(const struct frame_shape *a, const struct frame_shape *b)
{
	if ((a->flags ^ b->flags) & (SHAPE_OUTERMOST | SHAPE_REALIGNED))
		return false;
	if ((a->flags & SHAPE_REALIGNED) &&
	    (a->cfa_register != b->cfa_register || a->cfa_slot != b->cfa_slot))
		return false;
	return (a->flags & b->flags & SHAPE_HAS_FRAME_POINTER) ||
	       (a->height == b->height && a->height != UNKNOWN_HEIGHT &&
		slots_agree(a->bp_slot, b->bp_slot) && slots_agree(a->bx_slot, b->bx_slot));
}

bool frame_shape_fits(const struct frame_shape *shape, const struct jfrprof_unwind_rule *rule)
{
	if (shape->flags & SHAPE_REALIGNED) {
		struct jfrprof_unwind_rule own = frame_shape_rule(shape);

		return rule->kind == own.kind && rule->base == own.base &&
		       rule->offset == own.offset;
	}
	if (rule->kind == JFRPROF_RULE_END)
		return shape->flags & SHAPE_AFTER_CLONE;
	if (rule->kind == JFRPROF_RULE_REGISTER && rule->base == JFRPROF_REG_BP)
		return (shape->flags & SHAPE_HAS_FRAME_POINTER) && rule->offset == 16;
	return (rule->kind == JFRPROF_RULE_SP || rule->kind == JFRPROF_RULE_PLT) &&
	       rule->offset == shape->height;
}

struct jfrprof_unwind_rule frame_shape_rule(const struct frame_shape *shape)
{
	struct jfrprof_unwind_rule rule = {
		.kind = JFRPROF_RULE_REGISTER,
		.base = JFRPROF_REG_SP,
		.offset = shape->height,
		.bp_slot = shape->bp_slot,
		.bx_slot = shape->bx_slot,
		/* Hardly a caller needs these, and tracking them would double the rows. */
		.lost = shape->lost | R12_TO_R15_BITS,
	};

	if (shape->flags & SHAPE_OUTERMOST)
		return (struct jfrprof_unwind_rule){ .kind = JFRPROF_RULE_END };
	if (shape->flags & SHAPE_REALIGNED)
		return realigned_frame_rule(shape, rule.lost);
	rule.lost &= ~((rule.bp_slot ? BP_BIT : 0) | (rule.bx_slot ? BX_BIT : 0));
	if (shape->flags & SHAPE_AFTER_CLONE)
		rule.flags = JFRPROF_RULE_ENDS_IN_NEW_THREAD;
	if (shape->flags & SHAPE_HAS_FRAME_POINTER) {
		rule.base = JFRPROF_REG_BP;
		rule.offset = 16;
		/* One row then holds for the function's whole body. */
		rule.bx_slot = 0;
		rule.lost |= BX_BIT;
	} else if (shape->flags & SHAPE_RETURN_IN_REGISTER) {
		rule.kind = JFRPROF_RULE_RETURN_IN_REGISTER;
		rule.operand = shape->return_register;
	} else if (!rule.flags) {
		rule.kind = JFRPROF_RULE_SP;
	}
	return rule;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/x86_64/realigned_frame.h"

/* The return address, and at most the register's own old value. */
#define MAX_OUTER_HEIGHT 16
/* The register is saved among the six callee-saved ones. */
#define MAX_HEIGHT_AT_SAVE 64

bool realigned_frame_enter_or_leave(struct frame_shape *shape,
				    const struct instruction *instruction)
{
	if (instruction->kind != INSTRUCTION_SET_SP)
		return false;
	if (shape->flags == SHAPE_CFA_IN_REGISTER && instruction->reg == JFRPROF_REG_SP) {
		shape->flags |= SHAPE_REALIGNED;
		shape->height = 0;
		return true;
	}
	if (!(shape->flags & SHAPE_REALIGNED) || (shape->flags & SHAPE_HAS_FRAME_POINTER) ||
	    instruction->reg != shape->cfa_register ||
	    (instruction->amount != -8 && instruction->amount != -MAX_OUTER_HEIGHT))
		return false;
	*shape = (struct frame_shape){ .height = (int32_t)-instruction->amount,
				       .lost = shape->lost };
	return true;
}

static void track_before_realigning(struct frame_shape *shape,
				    const struct instruction *instruction)
{
	if (instruction->kind == INSTRUCTION_COPY_SP && instruction->amount == shape->height &&
	    shape->height <= MAX_OUTER_HEIGHT && !shape->flags && !shape->bp_slot &&
	    !shape->bx_slot) {
		shape->flags = SHAPE_CFA_IN_REGISTER;
		shape->cfa_register = instruction->reg;
	} else if (instruction->kind != INSTRUCTION_PLAIN ||
		   (instruction->written & JFRPROF_REG_KNOWN(shape->cfa_register))) {
		shape->flags &= ~SHAPE_CFA_IN_REGISTER;
		shape->cfa_register = 0;
	}
}

enum shape_change realigned_frame_track_cfa(struct frame_shape *shape,
					    const struct instruction *instruction)
{
	const bool has_frame_pointer = shape->flags & SHAPE_HAS_FRAME_POINTER;
	const bool is_written = instruction->written & JFRPROF_REG_KNOWN(shape->cfa_register);

	if (!(shape->flags & SHAPE_REALIGNED)) {
		track_before_realigning(shape, instruction);
	} else if (shape->cfa_slot) {
		/* An epilogue loads the register before it gives up the slot, or bp. */
		if (!has_frame_pointer || (instruction->kind == INSTRUCTION_POP && is_written &&
					   shape->height == 8 - shape->cfa_slot))
			shape->cfa_slot = 0;
	} else if (instruction->kind == INSTRUCTION_PUSH &&
		   instruction->reg == shape->cfa_register && has_frame_pointer &&
		   shape->height > 16 && shape->height <= MAX_HEIGHT_AT_SAVE) {
		shape->cfa_slot = (int16_t)(16 - shape->height);
	} else if (instruction->kind == INSTRUCTION_CALL) {
		/* The call's own rule would be used after the callee has changed the register. */
		return SHAPE_IMPOSSIBLE;
	} else if (is_written) {
		return SHAPE_UNKNOWN;
	}
	return SHAPE_KNOWN;
}

struct jfrprof_unwind_rule realigned_frame_rule(const struct frame_shape *shape, uint16_t lost)
{
	struct jfrprof_unwind_rule rule = {
		.kind = shape->cfa_slot ? JFRPROF_RULE_LOADED : JFRPROF_RULE_REGISTER,
		.base = shape->cfa_slot ? JFRPROF_REG_BP : shape->cfa_register,
		.offset = shape->cfa_slot,
		.lost = lost,
	};

	if (shape->flags & SHAPE_HAS_FRAME_POINTER) {
		rule.flags = JFRPROF_RULE_SAVED_FROM_BP;
		rule.lost |= JFRPROF_REG_KNOWN(JFRPROF_REG_BX);
		rule.lost &= ~JFRPROF_REG_KNOWN(JFRPROF_REG_BP);
	}
	return rule;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The shape of a stack frame at one instruction, as far as reading the code can tell. */
#ifndef JFRPROF_SYMBOLS_X86_64_FRAME_SHAPE_H
#define JFRPROF_SYMBOLS_X86_64_FRAME_SHAPE_H

#include "symbols/x86_64/instruction.h"
#include "uapi/jfrprof_unwind.h"

#define SHAPE_HAS_FRAME_POINTER 0x1 /* CFA = bp + 16 */
#define SHAPE_OUTERMOST 0x2
#define SHAPE_BEFORE_CLONE 0x4	      /* ax holds the number of clone or clone3 */
#define SHAPE_AFTER_CLONE 0x8	      /* the new thread runs here too, on a stack with no frames */
#define SHAPE_RETURN_IN_REGISTER 0x10 /* popped into `return_register`, as vfork() does */
#define SHAPE_LEFT_FRAME 0x20	      /* had a frame pointer, and has taken the frame down */
#define SHAPE_AT_SWITCH 0x40	      /* only in the mark of an indirect jump from within a frame */
#define SHAPE_FRAME_IS_GUESSED 0x80   /* until the frame is taken down through bp */
#define SHAPE_HASKELL 0x100
#define SHAPE_CFA_IN_REGISTER 0x200 /* in `cfa_register` */
#define SHAPE_REALIGNED 0x400 /* the height and slots count from the aligned sp, not from the CFA */

/* Has no padding, so that it can be interned. */
struct frame_shape {
	int32_t height;		  /* CFA - sp; -1 when unknown */
	int16_t bp_slot, bx_slot; /* as in a rule */
	uint16_t flags;
	uint8_t lost; /* as in a rule, for bp and bx */
	uint8_t return_register;
	uint16_t cfa_register;
	int16_t cfa_slot; /* where a realigned frame has saved the CFA, from bp; 0 if it has not */
};

#define FRAME_SHAPE_AT_ENTRY ((struct frame_shape){ .height = 8 })

/* Somewhere in the body of a function that keeps a frame pointer. */
struct frame_shape frame_shape_guess_frame_pointer(void);

enum shape_change {
	SHAPE_KNOWN,
	SHAPE_UNKNOWN,	  /* from here on the code cannot be followed */
	SHAPE_IMPOSSIBLE, /* no function does this, so the shape was wrong already */
};

/* Makes @shape that of the next instruction. */
enum shape_change frame_shape_apply(struct frame_shape *shape,
				    const struct instruction *instruction);

/* Whether the return address is all that is on the stack. */
static inline bool frame_shape_is_empty(const struct frame_shape *shape)
{
	return shape->height == FRAME_SHAPE_AT_ENTRY.height && !(shape->flags & SHAPE_REALIGNED);
}

/* Whether two paths to one instruction agree on where the CFA is. */
bool frame_shapes_agree(const struct frame_shape *a, const struct frame_shape *b);

/* Whether code with this shape can jump to code that has @rule. */
bool frame_shape_fits(const struct frame_shape *shape, const struct jfrprof_unwind_rule *rule);

struct jfrprof_unwind_rule frame_shape_rule(const struct frame_shape *shape);

#endif

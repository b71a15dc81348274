/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Frames that gcc realigns through a register, r10 or r13:
 *
 *	lea 8(%rsp), %r10; and $-64, %rsp; push -8(%r10); push %rbp; mov %rsp, %rbp; push %r10
 *	...
 *	pop %r10; pop %rbp; lea -8(%r10), %rsp; ret
 *
 * Below the aligned sp lies what looks like a plain frame, with a copy of the return address. Only
 * the register, or the slot that it is pushed to, tells the caller's sp.
 */
#ifndef JFRPROF_SYMBOLS_X86_64_REALIGNED_FRAME_H
#define JFRPROF_SYMBOLS_X86_64_REALIGNED_FRAME_H

#include "symbols/x86_64/frame_shape.h"

/* Applies @instruction, and returns true, if it moves sp into or out of a realigned frame. */
bool realigned_frame_enter_or_leave(struct frame_shape *shape,
				    const struct instruction *instruction);

/* Notes where the CFA is kept. The rest of @shape is already that of the next instruction. */
enum shape_change realigned_frame_track_cfa(struct frame_shape *shape,
					    const struct instruction *instruction);

/* @lost is as in a rule, before any slot is taken into account. */
struct jfrprof_unwind_rule realigned_frame_rule(const struct frame_shape *shape, uint16_t lost);

#endif

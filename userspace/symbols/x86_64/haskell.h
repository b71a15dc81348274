/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Code from GHC has no frames. Its runtime makes one large frame and jumps to it, and from then on
 * it only jumps, keeping Haskell's own stack in bp. It moves sp just around calls to C.
 */
#ifndef JFRPROF_SYMBOLS_X86_64_HASKELL_H
#define JFRPROF_SYMBOLS_X86_64_HASKELL_H

#include "symbols/elf/elf_contents.h"
#include "symbols/x86_64/frame_shape.h"

/* StgRun() saves six registers, bx and bp lowest, and then reserves 16 KiB. */
#define HASKELL_HEIGHT (8 + 48 + 16384)
#define FRAME_SHAPE_OF_HASKELL                           \
	((struct frame_shape){ .height = HASKELL_HEIGHT, \
			       .bp_slot = -40,           \
			       .bx_slot = -48,           \
			       .flags = SHAPE_HASKELL })

bool haskell_is_in(const struct code_gap *gap);

/* What frame_shape_apply() does for a shape with SHAPE_HASKELL. */
enum shape_change haskell_apply(struct frame_shape *shape, const struct instruction *instruction);

#endif

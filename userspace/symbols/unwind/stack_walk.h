/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's stack walk. It does no I/O and allocates nothing. */
#ifndef JFRPROF_SYMBOLS_UNWIND_STACK_WALK_H
#define JFRPROF_SYMBOLS_UNWIND_STACK_WALK_H

#include "symbols/unwind/stepper.h"

/*
 * Finds the frames that follow those in the record. The caller has checked that @pending's bytes
 * and code lie inside the record. Returns why the stack ends. After JFRPROF_STACK_NEEDS_TABLE,
 * call it again once that table is there, or keep the frames so far as a truncated stack.
 * JFRPROF_STACK_BAD_ADDRESS can mean that the mappings are out of date.
 */
enum jfrprof_stack_end stack_walk_finish(struct stack_walk *walk,
					 const struct jfrprof_pending *pending);

/* The same from @regs, for a stack and code that @read supplies. */
enum jfrprof_stack_end stack_walk_from(struct stack_walk *walk, struct jfrprof_registers regs,
				       jfrprof_unwind_read_fn read, void *memory);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Searches the stack for the caller of generated code whose own instructions do not show it. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CALLER_SEARCH_H
#define JFRPROF_SYMBOLS_UNWIND_CALLER_SEARCH_H

#include "symbols/unwind/stepper.h"

/*
 * Turns @regs into the caller's and returns JFRPROF_STACK_CONTINUES, or says why it cannot:
 * JFRPROF_STACK_NO_RULE where the caller is in doubt.
 */
enum jfrprof_stack_end caller_search(struct stepper *stepper, struct jfrprof_registers *regs);

#endif

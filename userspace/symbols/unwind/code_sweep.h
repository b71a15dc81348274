/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Guesses at the code that no call or jump leads to, and keeps the guesses that it bears out. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_SWEEP_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_SWEEP_H

#include "symbols/unwind/code_flow.h"

/* Marks all that can be proved of @window, with or without a lead. Returns 0 or -ENOMEM. */
int code_sweep(struct code_search *search, struct code_marks *window);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a lookup in a process of its own, so that a bad debug file costs only its own lines. */
#ifndef JFRPROF_SYMBOLS_LINES_LOOKUP_PROCESS_H
#define JFRPROF_SYMBOLS_LINES_LOOKUP_PROCESS_H

#include "symbols/lines/lookup.h"

/* For a process with one thread. Returns 0 or -ENOMEM. Free @answers either way. */
int lookup_in_process(const struct line_request *request, struct line_answers *answers);

#endif

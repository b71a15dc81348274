/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a file's symbols tell about its code: where functions start, and which never return. */
#ifndef JFRPROF_SYMBOLS_UNWIND_CODE_NAMES_H
#define JFRPROF_SYMBOLS_UNWIND_CODE_NAMES_H

#include "symbols/unwind/code_flow.h"

/* Adds to the targets of @search, and to its never_return. */
void code_names_read(struct code_search *search, const struct elf_file *file);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_SYMBOLS_X86_64_GO_RULES_H
#define JFRPROF_SYMBOLS_X86_64_GO_RULES_H

#include "symbols/elf/go_functions.h"
#include "symbols/unwind/table_builder.h"

/* @range is where @function's code lies in @file. */
void go_add_rows(struct table_builder *builder, const struct elf_file *file,
		 const struct go_function *function, struct code_range range);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_SYMBOLS_PLT_NAMES_H
#define JFRPROF_SYMBOLS_PLT_NAMES_H

#include "symbols/elf_symbols.h"
#include "symbols/symbol_list.h"

/* Names each stub after the function that it leads to: memcpy@plt. */
void plt_add_names(struct symbol_table *table, const struct elf_file *file,
		   const struct elf_symbols *dynamic);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules and the names of all the images in a layout, as one table of each. */
#ifndef JFRPROF_SYMBOLS_LAYOUT_JOINED_TABLES_H
#define JFRPROF_SYMBOLS_LAYOUT_JOINED_TABLES_H

#include "symbols/layout/code_layout.h"
#include "symbols/names/symbol_table.h"
#include "symbols/unwind/unwind_table.h"

/* As unwind_table_compile() and symbol_table_load(), which they are for an ordinary file. */
int joined_table_compile(struct elf_file *file, const struct code_layout *layout,
			 const struct file_origin *origin, struct unwind_table **table);
int joined_symbols_load(struct elf_file *file, const struct code_layout *layout,
			const struct file_origin *origin, struct symbol_table **symbols);

#endif

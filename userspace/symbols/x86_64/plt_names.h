/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_SYMBOLS_X86_64_PLT_NAMES_H
#define JFRPROF_SYMBOLS_X86_64_PLT_NAMES_H

#include "symbols/elf/elf_symbols.h"
#include "symbols/names/symbol_list.h"

/* @target is the name of the function that the stub at @address leads to. */
typedef void plt_stub_fn(void *context, uint64_t address, const char *target);

void plt_for_each_stub(const struct elf_file *file, const struct elf_symbols *dynamic,
		       plt_stub_fn *visit, void *context);

/* Names each stub after the function that it leads to: memcpy@plt. */
void plt_add_names(struct symbol_table *table, const struct elf_file *file,
		   const struct elf_symbols *dynamic);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An ELF symbol table with its strings. */
#ifndef JFRPROF_SYMBOLS_ELF_ELF_SYMBOLS_H
#define JFRPROF_SYMBOLS_ELF_ELF_SYMBOLS_H

#include "symbols/elf/elf_contents.h"

struct elf_symbols {
	struct elf_bytes entries;
	struct elf_bytes strings;
	size_t count; /* 0 if the table is missing or damaged */
	bool is_32_bit;
};

/* @type is SHT_SYMTAB or SHT_DYNSYM; the latter is found without section headers too. */
struct elf_symbols elf_symbols_read(const struct elf_file *file, uint32_t type);
void elf_symbols_free(struct elf_symbols *symbols);

/* @index is below the count. */
Elf64_Sym elf_symbols_get(const struct elf_symbols *symbols, size_t index);

#endif

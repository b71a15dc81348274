/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The function table that Go's runtime carries, and that therefore survives stripping. */
#ifndef JFRPROF_SYMBOLS_ELF_GO_FUNCTIONS_H
#define JFRPROF_SYMBOLS_ELF_GO_FUNCTIONS_H

#include "symbols/elf/elf_contents.h"

struct go_table {
	struct elf_bytes bytes;
	uint64_t nr_functions; /* 0 unless Go 1.18 or later built the file */
	uint64_t text_address;
	uint64_t names, pc_values, functions; /* offsets in bytes */
	bool has_start_lines;
};

struct go_function {
	uint64_t address;
	uint64_t size;
	const char *name;
	bool is_outermost;
	bool writes_sp; /* other than by the constants in sp_changes */
	struct cursor sp_changes;
};

/* Free .bytes when done. */
struct go_table go_table_read(const struct elf_file *file);

/* Returns false if the entry is damaged. */
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function);

#endif

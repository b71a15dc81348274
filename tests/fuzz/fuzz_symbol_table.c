// SPDX-License-Identifier: GPL-2.0-or-later
/* Any file gives a name for any offset. */
/* Run with: -max_len=65536 build/tests/elf-seeds */
#include <assert.h>
#include <string.h>

#include "symbols/names/symbol_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct symbol_table *table;
	struct elf_file *file;
	struct symbol symbol;

	if (elf_file_open_memory(data, size, &file) || symbol_table_load(file, NULL, &table))
		__builtin_trap();
	elf_file_close(file);
	for (size_t offset = 0; offset < size; offset += size / 64 + 1) {
		symbol_table_name(table, offset, "module", &symbol);
		assert(symbol.name[0] && memchr(symbol.name, 0, sizeof(symbol.name)));
	}
	symbol_table_free(table);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Any text gives a table of names. */
/* Run with: tests/fuzz/corpus/perf_map */
#include <assert.h>
#include <string.h>

#include "symbols/names/perf_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct symbol_table *table;
	struct symbol symbol;

	if (perf_map_parse((const char *)data, size, &table))
		__builtin_trap();
	for (uint64_t address = 0; address < 16; address++) {
		symbol_table_name(table, address, "jit", &symbol);
		assert(symbol.name[0] && symbol.start <= address);
	}
	symbol_table_free(table);
	return 0;
}

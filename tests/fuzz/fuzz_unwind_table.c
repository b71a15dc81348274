// SPDX-License-Identifier: GPL-2.0-or-later
/* Any file gives a table that the module would accept. */
/* Run with: -max_len=65536 build/tests/elf-seeds */
#include <assert.h>

#include "symbols/unwind/table_compiler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct unwind_table *table;
	struct elf_file *file;

	if (elf_file_open_memory(data, size, &file) || unwind_table_compile(file, NULL, &table))
		__builtin_trap();
	for (uint32_t i = 0; i < table->nr_rules; i++)
		assert(jfrprof_unwind_rule_valid(&table->rules[i]));
	for (uint32_t i = 0; i < table->nr_rows; i++) {
		assert(table->rule_of_row[i] < table->nr_rules);
		assert(!i || table->starts[i - 1] < table->starts[i]);
	}
	unwind_table_free(table);
	elf_file_close(file);
	return 0;
}

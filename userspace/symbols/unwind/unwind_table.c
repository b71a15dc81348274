// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/unwind_table.h"

#include "base/memory.h"

void unwind_table_free(struct unwind_table *table)
{
	mem_free(MEM_UNWIND_TABLES, table);
}

size_t unwind_table_bytes(const struct unwind_table *table)
{
	return sizeof(*table) + table->nr_rules * sizeof(*table->rules) +
	       table->nr_rows * (sizeof(*table->starts) + sizeof(*table->rule_of_row));
}

const struct jfrprof_unwind_rule *unwind_table_rule(const struct unwind_table *table,
						    uint64_t offset)
{
	static const struct jfrprof_unwind_rule no_rule;
	long row = table ? jfrprof_unwind_find_row(table->starts, table->nr_rows, offset) : -1;

	return row < 0 ? &no_rule : &table->rules[table->rule_of_row[row]];
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/unwind_table.h"

#include <errno.h>

#include "base/channel.h"
#include "base/memory.h"

struct unwind_table *unwind_table_create(uint32_t nr_rows, uint32_t nr_rules)
{
	const struct unwind_table sizes = { .nr_rows = nr_rows, .nr_rules = nr_rules };
	struct unwind_table *table = mem_alloc(MEM_UNWIND_TABLES, unwind_table_bytes(&sizes));

	if (!table)
		return NULL;
	*table = sizes;
	table->rules = (struct jfrprof_unwind_rule *)(table + 1);
	table->starts = (uint32_t *)(table->rules + nr_rules);
	table->rule_of_row = (uint16_t *)(table->starts + nr_rows);
	return table;
}

int unwind_table_send(const struct unwind_table *table, int socket)
{
	return channel_send(socket, table, unwind_table_bytes(table));
}

int unwind_table_receive(int socket, struct unwind_table **result)
{
	struct unwind_table sizes, *table;
	int err = channel_receive(socket, &sizes, sizeof(sizes));

	if (err)
		return err;
	table = unwind_table_create(sizes.nr_rows, sizes.nr_rules);
	if (!table)
		return -ENOMEM;
	err = channel_receive(socket, table + 1, unwind_table_bytes(table) - sizeof(*table));
	if (err)
		unwind_table_free(table);
	else
		*result = table;
	return err;
}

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

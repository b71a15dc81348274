/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A file's unwind table, in the format of uapi/jfrprof_unwind.h. */
#ifndef JFRPROF_SYMBOLS_UNWIND_UNWIND_TABLE_H
#define JFRPROF_SYMBOLS_UNWIND_UNWIND_TABLE_H

#include <stddef.h>
#include <stdint.h>

#include "uapi/jfrprof_unwind.h"

#define UNWIND_MAX_ROWS (16u << 20)

/* Immutable, so any thread may read it. Accounted as MEM_UNWIND_TABLES. */
struct unwind_table {
	uint32_t nr_rows;  /* at least 1 */
	uint32_t nr_rules; /* at least 1 */
	uint32_t *starts;
	uint16_t *rule_of_row;
	struct jfrprof_unwind_rule *rules;
};

/* A table with room for its arrays, or NULL. */
struct unwind_table *unwind_table_create(uint32_t nr_rows, uint32_t nr_rules);

/* Pass a table from one process of this program to another. Both return 0 or -errno. */
int unwind_table_send(const struct unwind_table *table, int socket);
int unwind_table_receive(int socket, struct unwind_table **table);

/* Accepts NULL. */
void unwind_table_free(struct unwind_table *table);

size_t unwind_table_bytes(const struct unwind_table *table);

/* The rule at a file offset; never NULL. A NULL @table has no rule anywhere. */
const struct jfrprof_unwind_rule *unwind_table_rule(const struct unwind_table *table,
						    uint64_t offset);

#endif

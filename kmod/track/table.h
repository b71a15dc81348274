/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwind tables that the reader has loaded. */
#ifndef JFRPROF_KMOD_TRACK_TABLE_H
#define JFRPROF_KMOD_TRACK_TABLE_H

#include "core/state.h"
#include "uapi/jfrprof_unwind.h"

#define JFRPROF_MAX_TABLE_RULES (U16_MAX + 1)

/* Owned by its file, immutable but for last_used, and freed by RCU. */
struct jfrprof_table {
	const struct jfrprof_unwind_rule *rules;
	const u32 *starts;
	const u16 *rule_of_row;
	u32 nr_rows, nr_rules;
	unsigned long last_used; /* jiffies */
	size_t bytes;
	struct jfrprof_table __rcu **slot; /* where its file points at it; eviction clears that */
	struct list_head link;		   /* in tables.loaded, under reclaim_mutex */
	struct rcu_head rcu;
	u64 arrays[];
};

/* A walk with a table that passes is memory-safe, whatever else it says. Context: may sleep. */
static inline bool jfrprof_table_valid(const struct jfrprof_table *table)
{
	u32 i;

	for (i = 0; i < table->nr_rules; i++)
		if (!jfrprof_unwind_rule_valid(&table->rules[i]))
			return false;
	for (i = 0; i < table->nr_rows; i++) {
		if (table->rule_of_row[i] >= table->nr_rules ||
		    (i && table->starts[i] <= table->starts[i - 1]))
			return false;
		if (!(u16)i)
			cond_resched();
	}
	return true;
}

/* The rule for @offset, and so many bytes before it and from it on that have the same. */
struct jfrprof_table_row {
	const struct jfrprof_unwind_rule *rule;
	u32 before, after;
};

static inline struct jfrprof_table_row jfrprof_table_row(const struct jfrprof_table *table,
							 u64 offset)
{
	static const struct jfrprof_unwind_rule none;
	const long row = jfrprof_unwind_find_row(table->starts, table->nr_rows, offset);

	if (row < 0)
		return (struct jfrprof_table_row){ &none, 0, 1 };
	return (struct jfrprof_table_row){
		&table->rules[table->rule_of_row[row]], offset - table->starts[row],
		row + 1 < table->nr_rows ? table->starts[row + 1] - offset : 1
	};
}

void jfrprof_tables_init(struct jfrprof_session *session);
/* Copies and checks the caller's arrays, which may take @limit bytes. Context: may sleep. */
struct jfrprof_table *jfrprof_table_create(struct jfrprof_session *session,
					   const struct jfrprof_load_table *load, size_t limit);
/* Frees a table that was never installed. Context: may sleep. */
void jfrprof_table_discard(struct jfrprof_session *session, struct jfrprof_table *table);
/* Evicts other tables to stay within @limit bytes. Fails with EEXIST. Context: reclaim_mutex. */
int jfrprof_table_install(struct jfrprof_session *session, struct jfrprof_table *table,
			  struct jfrprof_table __rcu **slot, size_t limit);
/* Does nothing if @slot is empty. Context: reclaim_mutex. */
void jfrprof_table_unload(struct jfrprof_session *session, struct jfrprof_table __rcu **slot);

#endif

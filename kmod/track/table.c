// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "track/table.h"

static size_t table_size(const struct jfrprof_load_table *load)
{
	return sizeof(struct jfrprof_table) + load->nr_rules * sizeof(struct jfrprof_unwind_rule) +
	       load->nr_rows * (sizeof(u32) + sizeof(u16));
}

/* Checks the kernel's copy, which the caller can no longer change. */
static int read_table(struct jfrprof_table *table, const struct jfrprof_load_table *load)
{
	struct jfrprof_unwind_rule *rules = (void *)table->arrays;
	u32 *starts = (void *)(rules + load->nr_rules);
	u16 *rule_of_row = (void *)(starts + load->nr_rows);

	if (copy_from_user(rules, u64_to_user_ptr(load->rules), load->nr_rules * sizeof(*rules)) ||
	    copy_from_user(starts, u64_to_user_ptr(load->starts),
			   load->nr_rows * sizeof(*starts)) ||
	    copy_from_user(rule_of_row, u64_to_user_ptr(load->rule_of_row),
			   load->nr_rows * sizeof(*rule_of_row)))
		return -EFAULT;
	table->rules = rules;
	table->starts = starts;
	table->rule_of_row = rule_of_row;
	table->nr_rules = load->nr_rules;
	table->nr_rows = load->nr_rows;
	table->last_used = jiffies;
	return jfrprof_table_valid(table) ? 0 : -EINVAL;
}

static struct jfrprof_table *table_in(struct jfrprof_session *session,
				      struct jfrprof_table __rcu **slot)
{
	return rcu_dereference_protected(*slot, lockdep_is_held(&session->reclaim_mutex));
}

void jfrprof_table_unload(struct jfrprof_session *session, struct jfrprof_table __rcu **slot)
{
	struct jfrprof_table *table = table_in(session, slot);

	if (!table)
		return;
	RCU_INIT_POINTER(*slot, NULL);
	list_del(&table->link);
	jfrprof_memory_charge(&session->memory, JFRPROF_MEMORY_TABLES, -(long)table->bytes);
	kvfree_rcu(table, rcu);
}

/* Evicts until @bytes more fit under @limit, which they do not exceed by themselves. */
static void make_room(struct jfrprof_session *session, size_t bytes, size_t limit)
{
	for (;;) {
		struct jfrprof_table *table, *oldest = NULL;
		size_t total = bytes;

		list_for_each_entry(table, &session->tables.loaded, link) {
			total += table->bytes;
			if (!oldest ||
			    time_before(READ_ONCE(table->last_used), READ_ONCE(oldest->last_used)))
				oldest = table;
		}
		if (total <= limit)
			return;
		jfrprof_table_unload(session, oldest->slot);
		jfrprof_count(session, TABLES_EVICTED, 1);
		cond_resched();
	}
}

int jfrprof_table_install(struct jfrprof_session *session, struct jfrprof_table *table,
			  struct jfrprof_table __rcu **slot, size_t limit)
{
	if (table_in(session, slot))
		return -EEXIST;
	make_room(session, table->bytes, limit);
	table->slot = slot;
	list_add_tail(&table->link, &session->tables.loaded);
	rcu_assign_pointer(*slot, table);
	return 0;
}

void jfrprof_table_discard(struct jfrprof_session *session, struct jfrprof_table *table)
{
	jfrprof_free(&session->memory, JFRPROF_MEMORY_TABLES, table, table->bytes);
}

struct jfrprof_table *jfrprof_table_create(struct jfrprof_session *session,
					   const struct jfrprof_load_table *load, size_t limit)
{
	size_t bytes = table_size(load);
	struct jfrprof_table *table;
	int err;

	if (load->version != JFRPROF_UNWIND_VERSION)
		return ERR_PTR(-EPROTO);
	if (load->nr_rules > JFRPROF_MAX_TABLE_RULES)
		return ERR_PTR(-EINVAL);
	if (bytes > limit)
		return ERR_PTR(-EFBIG);
	table = jfrprof_alloc(&session->memory, JFRPROF_MEMORY_TABLES, bytes, GFP_KERNEL);
	if (!table)
		return ERR_PTR(-ENOMEM);
	table->bytes = bytes;
	err = read_table(table, load);
	if (err) {
		jfrprof_table_discard(session, table);
		return ERR_PTR(err);
	}
	return table;
}

void jfrprof_tables_init(struct jfrprof_session *session)
{
	INIT_LIST_HEAD(&session->tables.loaded);
}

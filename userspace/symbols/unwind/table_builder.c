// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/table_builder.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

#define NO_RULE 0
#define MAX_RULES 65536
#define MAX_PATCHES (4u << 20)

static const struct jfrprof_unwind_rule no_rule;

static uint16_t rule_index(struct table_builder *builder, const struct jfrprof_unwind_rule *rule)
{
	uint32_t id;

	if (!jfrprof_unwind_rule_valid(rule))
		return NO_RULE;
	if (intern_count(&builder->rules) == MAX_RULES) {
		id = intern_find(&builder->rules, rule, sizeof(*rule));
	} else {
		id = intern_add(&builder->rules, rule, sizeof(*rule), NULL);
		builder->out_of_memory |= !id;
	}
	return id ? id - 1 : NO_RULE;
}

static void append_row(struct table_builder *builder, struct table_rows *rows, uint32_t start,
		       uint16_t rule)
{
	size_t count = rows->starts.count;

	while (count && start <= rows->starts.items[count - 1])
		count--;
	/* The last row that fits ends the table. */
	if (count >= UNWIND_MAX_ROWS - 1)
		rule = NO_RULE;
	if (!count || rows->rules.items[count - 1] != rule) {
		if (array_reserve(&rows->starts, count + 1, MEM_UNWIND_TABLES) ||
		    array_reserve(&rows->rules, count + 1, MEM_UNWIND_TABLES)) {
			builder->out_of_memory = true;
			return;
		}
		rows->starts.items[count] = start;
		rows->rules.items[count++] = rule;
	}
	rows->starts.count = count;
	rows->rules.count = count;
}

static void free_rows(struct table_rows *rows)
{
	array_free(&rows->starts, MEM_UNWIND_TABLES);
	array_free(&rows->rules, MEM_UNWIND_TABLES);
}

void table_builder_init(struct table_builder *builder)
{
	*builder = (struct table_builder){ .rules = INTERN_INIT(MEM_UNWIND_TABLES) };
	table_builder_row(builder, 0, &no_rule);
}

void table_builder_row(struct table_builder *builder, uint32_t start,
		       const struct jfrprof_unwind_rule *rule)
{
	builder->nr_offered++;
	append_row(builder, &builder->rows, start, rule_index(builder, rule));
}

void table_builder_end(struct table_builder *builder, uint32_t start)
{
	append_row(builder, &builder->rows, start, NO_RULE);
}

void table_builder_patch(struct table_builder *builder, struct code_range range,
			 const struct jfrprof_unwind_rule *rule)
{
	struct table_patch *patch;

	if (builder->patches.count == MAX_PATCHES)
		return;
	patch = array_push(&builder->patches, MEM_UNWIND_TABLES);
	if (patch)
		*patch = (struct table_patch){ range, builder->patches.count,
					       rule_index(builder, rule) };
	else
		builder->out_of_memory = true;
}

static struct jfrprof_unwind_rule rule_of_index(const struct table_builder *builder, uint32_t index)
{
	return *(const struct jfrprof_unwind_rule *)intern_key(&builder->rules, index + 1);
}

struct jfrprof_unwind_rule table_builder_rule_at(const struct table_builder *builder,
						 uint32_t offset)
{
	const struct table_rows *rows = &builder->rows;
	long row = jfrprof_unwind_find_row(rows->starts.items, rows->starts.count, offset);

	if (row < 0 || builder->out_of_memory)
		return no_rule;
	return rule_of_index(builder, rows->rules.items[row]);
}

static int compare_patches(const void *left, const void *right)
{
	const struct table_patch *a = left, *b = right;

	if (a->range.start != b->range.start)
		return a->range.start < b->range.start ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

/* Copies what the builder's rows say about [@from, @to). */
static void copy_rows(struct table_builder *builder, struct table_rows *merged, uint32_t from,
		      uint32_t to)
{
	const struct table_rows *rows = &builder->rows;
	size_t row = jfrprof_unwind_find_row(rows->starts.items, rows->starts.count, from);

	for (; row < rows->starts.count && rows->starts.items[row] < to; row++)
		append_row(builder, merged, MAX(from, rows->starts.items[row]),
			   rows->rules.items[row]);
}

static void apply_patches(struct table_builder *builder)
{
	struct table_rows merged = { 0 };
	uint32_t done = 0;

	qsort(builder->patches.items, builder->patches.count, sizeof(struct table_patch),
	      compare_patches);
	for (size_t i = 0; i < builder->patches.count; i++) {
		const struct table_patch *patch = &builder->patches.items[i];

		if (patch->range.end <= done)
			continue;
		if (done < patch->range.start)
			copy_rows(builder, &merged, done, patch->range.start);
		append_row(builder, &merged, MAX(done, patch->range.start), patch->rule);
		done = patch->range.end;
	}
	copy_rows(builder, &merged, done, UINT32_MAX);
	free_rows(&builder->rows);
	builder->rows = merged;
}

/* One block, so that nothing is left of the arrays' spare room. */
static struct unwind_table *pack(const struct table_builder *builder)
{
	struct unwind_table sizes = {
		.nr_rows = builder->rows.starts.count,
		.nr_rules = intern_count(&builder->rules),
	};
	struct unwind_table *table = mem_alloc(MEM_UNWIND_TABLES, unwind_table_bytes(&sizes));

	if (!table)
		return NULL;
	*table = sizes;
	table->rules = (struct jfrprof_unwind_rule *)(table + 1);
	table->starts = (uint32_t *)(table->rules + table->nr_rules);
	table->rule_of_row = (uint16_t *)(table->starts + table->nr_rows);
	for (uint32_t i = 0; i < table->nr_rules; i++)
		table->rules[i] = rule_of_index(builder, i);
	memcpy(table->starts, builder->rows.starts.items, table->nr_rows * sizeof(uint32_t));
	memcpy(table->rule_of_row, builder->rows.rules.items, table->nr_rows * sizeof(uint16_t));
	return table;
}

int table_builder_finish(struct table_builder *builder, struct unwind_table **table)
{
	if (builder->patches.count && !builder->out_of_memory)
		apply_patches(builder);
	*table = builder->out_of_memory ? NULL : pack(builder);
	free_rows(&builder->rows);
	array_free(&builder->patches, MEM_UNWIND_TABLES);
	intern_free(&builder->rules);
	return *table ? 0 : -ENOMEM;
}

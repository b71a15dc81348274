// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/unwind/table_builder.h"

#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"

#define NO_RULE 0
#define MAX_RULES 65536
#define MAX_PATCHES (4u << 20)
#define LATEST_ROWS 16

static const struct jfrprof_unwind_rule no_rule;

static __attribute__((noinline)) uint16_t intern_rule(struct table_builder *builder,
						      const struct jfrprof_unwind_rule *rule)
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

static inline uint16_t rule_index(struct table_builder *builder,
				  const struct jfrprof_unwind_rule *rule)
{
	const unsigned char *bytes = (const void *)rule;
	uint64_t hash =
		(hash_word_at(bytes) * HASH_MULTIPLIER + hash_word_at(bytes + 8)) * HASH_MULTIPLIER;
	struct recent_rule *recent = &builder->recent[hash >> (64 - TABLE_RECENT_BITS)];

	if (unlikely(memcmp(&recent->rule, rule, sizeof(*rule)) != 0))
		*recent = (struct recent_rule){ *rule, intern_rule(builder, rule) };
	return recent->index;
}

static bool reserve_rows(struct table_builder *builder, struct table_rows *rows, size_t total)
{
	bool failed = array_reserve(&rows->starts, total, MEM_UNWIND_TABLES) ||
		      array_reserve(&rows->rules, total, MEM_UNWIND_TABLES);

	builder->out_of_memory |= failed;
	return !failed;
}

static __attribute__((noinline)) void
place_row(struct table_builder *builder, struct table_rows *rows, uint32_t start, uint16_t rule)
{
	size_t count = rows->starts.count;

	while (count && start <= rows->starts.items[count - 1])
		count--;
	/* The last row that fits ends the table. */
	if (count >= UNWIND_MAX_ROWS - 1)
		rule = NO_RULE;
	if (!count || rows->rules.items[count - 1] != rule) {
		if (!reserve_rows(builder, rows, count + 1))
			return;
		rows->starts.items[count] = start;
		rows->rules.items[count++] = rule;
	}
	rows->starts.count = count;
	rows->rules.count = count;
	rows->room = MIN(MIN(rows->starts.capacity, rows->rules.capacity), UNWIND_MAX_ROWS - 1);
}

static inline void append_row(struct table_builder *builder, struct table_rows *rows,
			      uint32_t start, uint16_t rule)
{
	size_t count = rows->starts.count;

	if (unlikely(count >= rows->room || start <= rows->starts.items[count - 1])) {
		place_row(builder, rows, start, rule);
	} else if (rows->rules.items[count - 1] != rule) {
		rows->starts.items[count] = start;
		rows->rules.items[count] = rule;
		rows->starts.count = rows->rules.count = count + 1;
	}
}

static void free_rows(struct table_rows *rows)
{
	array_free(&rows->starts, MEM_UNWIND_TABLES);
	array_free(&rows->rules, MEM_UNWIND_TABLES);
	rows->room = 0;
}

void table_builder_init(struct table_builder *builder)
{
	*builder = (struct table_builder){ .rules = INTERN_INIT(MEM_UNWIND_TABLES) };
	intern_rule(builder, &no_rule);
	table_builder_row(builder, 0, &no_rule);
	table_builder_infer(builder, 0, &no_rule);
}

void table_builder_expect(struct table_builder *builder, size_t nr_rows)
{
	reserve_rows(builder, &builder->rows, MIN(nr_rows, UNWIND_MAX_ROWS));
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

void table_builder_infer(struct table_builder *builder, uint32_t start,
			 const struct jfrprof_unwind_rule *rule)
{
	append_row(builder, &builder->inferred, start, rule_index(builder, rule));
}

/* Unless memory ran out there is one, since the first row starts at 0. */
static size_t row_at(const struct table_rows *rows, uint32_t offset)
{
	const uint32_t *starts = rows->starts.items;
	size_t count = rows->starts.count, first = 0;

	/* Most questions are about the function that was added last. */
	if (count > LATEST_ROWS && starts[count - LATEST_ROWS] <= offset)
		first = count - LATEST_ROWS;
	return first + jfrprof_unwind_find_row(starts + first, count - first, offset);
}

/* The part of @range that @row holds for; empty for a row past the last. */
static struct code_range row_within(const struct table_rows *rows, size_t row,
				    struct code_range range)
{
	if (row >= rows->starts.count)
		return (struct code_range){ range.end, range.end };
	range.start = MIN(MAX(range.start, rows->starts.items[row]), range.end);
	if (row + 1 < rows->starts.count)
		range.end = MIN(range.end, rows->starts.items[row + 1]);
	return range;
}

struct code_range table_builder_next_hole(const struct table_builder *builder,
					  struct code_range range)
{
	const struct table_rows *rows = &builder->inferred;

	for (size_t row = row_at(rows, range.start);; row++) {
		struct code_range part = row_within(rows, row, range);

		if (part.start == part.end || rows->rules.items[row] == NO_RULE)
			return part;
	}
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
	uint16_t rule;

	if (builder->out_of_memory)
		return no_rule;
	rule = builder->rows.rules.items[row_at(&builder->rows, offset)];
	if (rule == NO_RULE)
		rule = builder->inferred.rules.items[row_at(&builder->inferred, offset)];
	return rule_of_index(builder, rule);
}

static int compare_patches(const void *left, const void *right)
{
	const struct table_patch *a = left, *b = right;

	if (a->range.start != b->range.start)
		return a->range.start < b->range.start ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

/* Copies the rows for @range, which is not empty, with @inferred where they have no rule. */
static void copy_part(struct table_builder *builder, struct code_range range, uint16_t inferred,
		      struct table_rows *merged)
{
	const uint32_t *starts = builder->rows.starts.items;
	const uint16_t *rules = builder->rows.rules.items;
	size_t row = row_at(&builder->rows, range.start);
	size_t end = row_at(&builder->rows, range.end - 1) + 1, count;

	append_row(builder, merged, range.start, rules[row] ?: inferred);
	row++;
	count = merged->starts.count;
	if (inferred == NO_RULE && count + end - row < merged->room) {
		memcpy(merged->starts.items + count, starts + row, (end - row) * sizeof(*starts));
		memcpy(merged->rules.items + count, rules + row, (end - row) * sizeof(*rules));
		merged->starts.count = merged->rules.count = count + end - row;
		return;
	}
	for (; row < end; row++)
		append_row(builder, merged, starts[row], rules[row] ?: inferred);
}

/* Copies what both kinds of row say about @range. */
static void copy_rows(struct table_builder *builder, struct code_range range,
		      struct table_rows *merged)
{
	const struct table_rows *inferred = &builder->inferred;

	for (size_t row = row_at(inferred, range.start);; row++) {
		struct code_range part = row_within(inferred, row, range);

		if (part.start == part.end)
			return;
		copy_part(builder, part, inferred->rules.items[row], merged);
	}
}

static void merge_rows(struct table_builder *builder)
{
	struct table_rows merged = { 0 };
	uint32_t done = 0;

	reserve_rows(builder, &merged, builder->rows.starts.count + builder->inferred.starts.count);
	if (builder->patches.count)
		qsort(builder->patches.items, builder->patches.count, sizeof(struct table_patch),
		      compare_patches);
	for (size_t i = 0; i < builder->patches.count; i++) {
		const struct table_patch *patch = &builder->patches.items[i];

		if (patch->range.end <= done)
			continue;
		if (done < patch->range.start)
			copy_rows(builder, (struct code_range){ done, patch->range.start },
				  &merged);
		append_row(builder, &merged, MAX(done, patch->range.start), patch->rule);
		done = patch->range.end;
	}
	copy_rows(builder, (struct code_range){ done, UINT32_MAX }, &merged);
	free_rows(&builder->rows);
	builder->rows = merged;
}

/* One block, so that nothing is left of the arrays' spare room. */
static struct unwind_table *pack(const struct table_builder *builder)
{
	struct unwind_table *table =
		unwind_table_create(builder->rows.starts.count, intern_count(&builder->rules));

	if (!table)
		return NULL;
	for (uint32_t i = 0; i < table->nr_rules; i++)
		table->rules[i] = rule_of_index(builder, i);
	memcpy(table->starts, builder->rows.starts.items, table->nr_rows * sizeof(uint32_t));
	memcpy(table->rule_of_row, builder->rows.rules.items, table->nr_rows * sizeof(uint16_t));
	return table;
}

int table_builder_finish(struct table_builder *builder, struct unwind_table **table)
{
	if ((builder->patches.count || builder->inferred.starts.count > 1) &&
	    !builder->out_of_memory)
		merge_rows(builder);
	free_rows(&builder->inferred);
	array_free(&builder->patches, MEM_UNWIND_TABLES);
	*table = builder->out_of_memory ? NULL : pack(builder);
	free_rows(&builder->rows);
	intern_free(&builder->rules);
	return *table ? 0 : -ENOMEM;
}

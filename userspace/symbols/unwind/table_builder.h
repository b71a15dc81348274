/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Collects an unwind table. Rows come in rising order. So do inferred rows, which hold where the
 * rows have no rule. Patches come in any order and override both. Offsets are file offsets.
 * Running out of memory is remembered until the end.
 */
#ifndef JFRPROF_SYMBOLS_UNWIND_TABLE_BUILDER_H
#define JFRPROF_SYMBOLS_UNWIND_TABLE_BUILDER_H

#include "base/intern.h"
#include "symbols/elf/elf_contents.h"
#include "symbols/unwind/unwind_table.h"

struct table_rows {
	ARRAY(uint32_t) starts;
	ARRAY(uint16_t) rules;
	size_t room; /* for so many rows in both arrays; 0 while there is no row */
};

#define TABLE_RECENT_BITS 9

struct recent_rule {
	struct jfrprof_unwind_rule rule;
	uint16_t index;
};

struct table_patch {
	struct code_range range;
	uint32_t order;
	uint16_t rule;
};

struct table_builder {
	struct table_rows rows, inferred;
	ARRAY(struct table_patch) patches;
	struct intern rules; /* a rule's index is its id less 1; the first is "no rule" */
	size_t nr_offered;   /* rows, with those that were merged or refused */
	bool out_of_memory;
	struct recent_rule recent[1 << TABLE_RECENT_BITS]; /* by hash; zeros are "no rule" */
};

void table_builder_init(struct table_builder *builder);

/* Makes room for about @nr_rows, which saves moving them as they grow. */
void table_builder_expect(struct table_builder *builder, size_t nr_rows);

/* @rule holds from @start on. It replaces any row that does not start before it. */
void table_builder_row(struct table_builder *builder, uint32_t start,
		       const struct jfrprof_unwind_rule *rule);

/* No rule holds from @start on. */
void table_builder_end(struct table_builder *builder, uint32_t start);

/* As table_builder_row(), for the inferred rows. */
void table_builder_infer(struct table_builder *builder, uint32_t start,
			 const struct jfrprof_unwind_rule *rule);

/* The first part of @range that the inferred rows have no rule for; empty if there is none. */
struct code_range table_builder_next_hole(const struct table_builder *builder,
					  struct code_range range);

/* Of two patches that overlap, the one that starts first holds; if level, the one made first. */
void table_builder_patch(struct table_builder *builder, struct code_range range,
			 const struct jfrprof_unwind_rule *rule);

/* What both kinds of row say, without the patches. */
struct jfrprof_unwind_rule table_builder_rule_at(const struct table_builder *builder,
						 uint32_t offset);

/* Frees @builder in any case. Returns 0 or -ENOMEM. */
int table_builder_finish(struct table_builder *builder, struct unwind_table **table);

#endif

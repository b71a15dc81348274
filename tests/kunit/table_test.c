// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>

#include "track/table.h"

struct sample_table {
	struct jfrprof_unwind_rule rules[2];
	u32 starts[3];
	u16 rule_of_row[3];
	struct jfrprof_table *table;
};

static int make_table(struct kunit *test)
{
	struct sample_table *sample = kunit_kzalloc(test, sizeof(*sample), GFP_KERNEL);
	struct jfrprof_table *table = kunit_kzalloc(test, sizeof(*table), GFP_KERNEL);

	if (!sample || !table)
		return -ENOMEM;
	*sample = (struct sample_table){
		.rules = { { .kind = JFRPROF_RULE_SP, .offset = 8 }, { .kind = JFRPROF_RULE_END } },
		.starts = { 0x100, 0x200, 0x201 },
		.rule_of_row = { 0, 1, 0 },
		.table = table,
	};
	table->rules = sample->rules;
	table->starts = sample->starts;
	table->rule_of_row = sample->rule_of_row;
	table->nr_rows = ARRAY_SIZE(sample->starts);
	table->nr_rules = ARRAY_SIZE(sample->rules);
	test->priv = sample;
	return 0;
}

static void a_row_holds_up_to_the_next(struct kunit *test)
{
	const struct jfrprof_table *table = ((struct sample_table *)test->priv)->table;

	KUNIT_ASSERT_TRUE(test, jfrprof_table_valid(table));
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0xff).rule->kind, JFRPROF_RULE_NONE);
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0x100).rule->kind, JFRPROF_RULE_SP);
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0x1ff).rule->kind, JFRPROF_RULE_SP);
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0x1f0).before, 0xf0);
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0x1f0).after, 0x10);
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0x200).rule->kind, JFRPROF_RULE_END);
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0x201).rule->kind, JFRPROF_RULE_SP);
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, BIT_ULL(32) + 0x200).rule->kind,
			JFRPROF_RULE_NONE);
}

static void an_empty_table_has_no_rules(struct kunit *test)
{
	struct jfrprof_table *table = ((struct sample_table *)test->priv)->table;

	memset(table, 0, sizeof(*table));
	KUNIT_ASSERT_TRUE(test, jfrprof_table_valid(table));
	KUNIT_EXPECT_EQ(test, jfrprof_table_row(table, 0x100).rule->kind, JFRPROF_RULE_NONE);
}

static void rows_out_of_order_are_refused(struct kunit *test)
{
	struct sample_table *sample = test->priv;

	sample->starts[2] = sample->starts[1];
	KUNIT_EXPECT_FALSE(test, jfrprof_table_valid(sample->table));
}

static void a_row_without_its_rule_is_refused(struct kunit *test)
{
	struct sample_table *sample = test->priv;

	sample->rule_of_row[2] = ARRAY_SIZE(sample->rules);
	KUNIT_EXPECT_FALSE(test, jfrprof_table_valid(sample->table));
}

static void unsafe_rules_are_refused(struct kunit *test)
{
	static const struct jfrprof_unwind_rule unsafe[] = {
		{ .kind = 0xff },
		{ .kind = JFRPROF_RULE_REGISTER, .base = JFRPROF_NR_REGS },
		{ .kind = JFRPROF_RULE_RETURN_IN_REGISTER, .operand = JFRPROF_NR_REGS },
		{ .kind = JFRPROF_RULE_REGISTER, .flags = 0x80 },
		{ .kind = JFRPROF_RULE_SP, .offset = 0 },
		{ .kind = JFRPROF_RULE_SP, .offset = 8, .lost = BIT(JFRPROF_REG_SP) },
	};
	struct sample_table *sample = test->priv;
	int i;

	for (i = 0; i < ARRAY_SIZE(unsafe); i++) {
		sample->rules[1] = unsafe[i];
		KUNIT_EXPECT_FALSE_MSG(test, jfrprof_table_valid(sample->table), "rule %d", i);
	}
}

static struct kunit_case table_cases[] = {
	KUNIT_CASE(a_row_holds_up_to_the_next),	   KUNIT_CASE(an_empty_table_has_no_rules),
	KUNIT_CASE(rows_out_of_order_are_refused), KUNIT_CASE(a_row_without_its_rule_is_refused),
	KUNIT_CASE(unsafe_rules_are_refused),	   {}
};

static struct kunit_suite table_suite = {
	.name = "jfrprof_table",
	.init = make_table,
	.test_cases = table_cases,
};
kunit_test_suite(table_suite);

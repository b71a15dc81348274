// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>

#include "core/thinning.h"

#define UNTHINNED 2000
#define FLOOD 200000

static void events_up_to_the_limit_are_all_written_in_each_second(struct kunit *test)
{
	struct jfrprof_thinning thinning = {};
	u32 second, i;

	for (second = 1; second <= 3; second++)
		for (i = 0; i < UNTHINNED; i++)
			KUNIT_ASSERT_EQ(test, jfrprof_thin(&thinning, 1000, second, UNTHINNED, 0),
					1);
}

static void a_flood_keeps_its_count_and_a_pattern_its_shares(struct kunit *test)
{
	struct jfrprof_thinning thinning = {};
	u32 counts[4] = {}, written = 0, i;

	for (i = 0; i < FLOOD; i++) {
		u32 count = jfrprof_thin(&thinning, 1000, 1, UNTHINNED, 0);

		counts[i % 4] += count;
		written += !!count;
	}
	KUNIT_EXPECT_LT(test, written, 3 * UNTHINNED);
	KUNIT_EXPECT_LT(test, abs((int)(counts[0] + counts[1] + counts[2] + counts[3]) - FLOOD),
			FLOOD / 200);
	for (i = 0; i < 4; i++)
		KUNIT_EXPECT_LT(test, abs((int)counts[i] - FLOOD / 4), FLOOD / 4 / 6);
}

static void the_largest_and_a_rare_class_are_written_in_a_flood(struct kunit *test)
{
	struct jfrprof_thinning thinning = {};
	u32 i;

	for (i = 0; i < FLOOD; i++)
		jfrprof_thin(&thinning, 1000, 1, UNTHINNED, 32);
	KUNIT_EXPECT_EQ(test, jfrprof_thin(&thinning, 1001, 1, UNTHINNED, 32), 1);
	for (i = 0; i < 2 * JFRPROF_THINNING_LEAST_RUNS; i++)
		KUNIT_EXPECT_EQ(test, jfrprof_thin(&thinning, 50000, 1, UNTHINNED, 32), 1);
}

static void a_full_ring_thins_only_a_busy_process_even_if_its_sizes_rise(struct kunit *test)
{
	struct jfrprof_thinning thinning = {};
	u32 written = 0, i;

	for (i = 0; i < JFRPROF_THINNING_QUIET; i++)
		KUNIT_ASSERT_EQ(test, jfrprof_thin(&thinning, 1000, 1, U32_MAX, 32), 1);
	for (i = 0; i < FLOOD; i++)
		written += !!jfrprof_thin(&thinning, BIT(20) + i, 1, U32_MAX, 32);
	KUNIT_EXPECT_LT(test, written, 1000);
}

static struct kunit_case thinning_cases[] = {
	KUNIT_CASE(events_up_to_the_limit_are_all_written_in_each_second),
	KUNIT_CASE(a_flood_keeps_its_count_and_a_pattern_its_shares),
	KUNIT_CASE(the_largest_and_a_rare_class_are_written_in_a_flood),
	KUNIT_CASE(a_full_ring_thins_only_a_busy_process_even_if_its_sizes_rise),
	{}
};

static struct kunit_suite thinning_suite = {
	.name = "jfrprof_thinning",
	.test_cases = thinning_cases,
};
kunit_test_suite(thinning_suite);

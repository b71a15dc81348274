// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>

#include "track/cpu_clock.h"

#define PERIOD 1000000ULL
#define SEED 0x9e3779b97f4a7c15ULL

static void each_period_has_exactly_one_sample(struct kunit *test)
{
	struct jfrprof_clock clock;
	u64 seed = SEED, period;

	jfrprof_clock_start(&clock, PERIOD, 5, &seed);
	for (period = 0; period < 1000; period++) {
		u64 due = clock.due;

		KUNIT_ASSERT_EQ(test, (due - 5) / PERIOD, period);
		KUNIT_ASSERT_EQ(test, jfrprof_clock_advance(&clock, due - 1, &seed), 0);
		KUNIT_ASSERT_EQ(test, jfrprof_clock_advance(&clock, due, &seed), 1);
	}
}

static void a_start_that_was_estimated_too_high_costs_no_samples(struct kunit *test)
{
	struct jfrprof_clock clock = {};
	u64 seed = SEED;

	jfrprof_clock_follow(&clock, PERIOD, 1000 * PERIOD, false, &seed);
	jfrprof_clock_follow(&clock, PERIOD, 0, true, &seed);
	KUNIT_EXPECT_EQ(test, jfrprof_clock_advance(&clock, 50 * PERIOD - 1, &seed), 50);
}

static void a_running_clock_is_not_started_again(struct kunit *test)
{
	struct jfrprof_clock clock = {};
	u64 seed = SEED;

	jfrprof_clock_follow(&clock, PERIOD, 0, true, &seed);
	jfrprof_clock_follow(&clock, PERIOD, 10 * PERIOD, false, &seed);
	jfrprof_clock_follow(&clock, PERIOD, 20 * PERIOD, true, &seed);
	KUNIT_EXPECT_EQ(test, jfrprof_clock_advance(&clock, 50 * PERIOD - 1, &seed), 50);
}

static void late_samples_add_up_to_the_cpu_time(struct kunit *test)
{
	u64 seed = SEED, now = 0, total = 0, step;
	struct jfrprof_clock clock;

	jfrprof_clock_start(&clock, PERIOD, 0, &seed);
	for (step = 1; step < 100000 * PERIOD; step += step / 3 + 1) {
		now += step;
		total += jfrprof_clock_advance(&clock, now, &seed);
		KUNIT_ASSERT_GE(test, total, now / PERIOD);
		KUNIT_ASSERT_LE(test, total, now / PERIOD + 1);
		KUNIT_ASSERT_GT(test, clock.due, now);
	}
}

static void threads_shorter_than_a_period_get_their_share(struct kunit *test)
{
	u64 seed = SEED, total = 0;
	int thread;

	for (thread = 0; thread < 20000; thread++) {
		struct jfrprof_clock clock;

		jfrprof_clock_start(&clock, PERIOD, 0, &seed);
		total += jfrprof_clock_advance(&clock, PERIOD / 10, &seed);
	}
	KUNIT_EXPECT_GT(test, total, 1830);
	KUNIT_EXPECT_LT(test, total, 2170);
}

static void samples_fall_evenly_over_a_period(struct kunit *test)
{
	unsigned int quarters[4] = {}, i;
	struct jfrprof_clock clock;
	u64 seed = SEED;

	jfrprof_clock_start(&clock, PERIOD, 0, &seed);
	for (i = 0; i < 8000; i++) {
		quarters[clock.due % PERIOD * 4 / PERIOD]++;
		jfrprof_clock_advance(&clock, clock.due, &seed);
	}
	for (i = 0; i < 4; i++) {
		KUNIT_EXPECT_GT(test, quarters[i], 1840);
		KUNIT_EXPECT_LT(test, quarters[i], 2160);
	}
}

static void all_sessions_together_take_under_a_third_of_a_cpu(struct kunit *test)
{
	unsigned int sessions;
	u64 cost;

	for (sessions = 1; sessions <= 16; sessions++)
		for (cost = 1; cost < 10 * PERIOD; cost *= 3)
			KUNIT_EXPECT_LT(test, 3 * sessions * cost,
					cost + jfrprof_sample_gap(cost, sessions));
}

static struct kunit_case clock_cases[] = {
	KUNIT_CASE(each_period_has_exactly_one_sample),
	KUNIT_CASE(a_start_that_was_estimated_too_high_costs_no_samples),
	KUNIT_CASE(a_running_clock_is_not_started_again),
	KUNIT_CASE(late_samples_add_up_to_the_cpu_time),
	KUNIT_CASE(threads_shorter_than_a_period_get_their_share),
	KUNIT_CASE(samples_fall_evenly_over_a_period),
	KUNIT_CASE(all_sessions_together_take_under_a_third_of_a_cpu),
	{}
};

static struct kunit_suite clock_suite = { .name = "jfrprof_cpu_clock", .test_cases = clock_cases };
kunit_test_suite(clock_suite);

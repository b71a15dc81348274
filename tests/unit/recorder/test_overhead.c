// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "features/overhead.h"

#include <cmocka.h>

#define BUDGET 0.01
#define MAX_STRETCH 1000

/* Runs the rule against a cost that has a fixed part and a part that falls with the period. */
static unsigned int settle(unsigned int stretch, double fixed, double at_wanted_period)
{
	for (int second = 0; second < 20; second++)
		stretch = overhead_next_stretch(stretch, fixed + at_wanted_period / stretch, BUDGET,
						MAX_STRETCH);
	assert_int_equal(overhead_next_stretch(stretch, fixed + at_wanted_period / stretch, BUDGET,
					       MAX_STRETCH),
			 stretch);
	return stretch;
}

static void the_period_settles_within_the_budget_without_wasting_it(void **state)
{
	for (double cost = 0.011; cost < 2; cost *= 1.1) {
		double overhead = 0.001 + cost / settle(1, 0.001, cost);

		assert_true(overhead <= BUDGET);
		assert_true(overhead > BUDGET / 3);
	}
}

static void the_period_is_restored_when_the_cost_falls(void **state)
{
	assert_int_equal(settle(200, 0.0001, 0.002), 1);
}

static void a_budget_that_cannot_be_met_stops_at_the_longest_period(void **state)
{
	assert_int_equal(settle(1, 0.5, 0.1), MAX_STRETCH);
}

static void idle_targets_count_as_one_busy_cpu(void **state)
{
	const struct overhead_reading start = { 0 };
	const struct overhead_reading idle = { .wall_ns = 1000, .target_cpu_ns = 1, .cost_ns = 10 };
	const struct overhead_reading busy = { .wall_ns = 1000,
					       .target_cpu_ns = 4000,
					       .cost_ns = 10 };

	assert_float_equal(overhead_between(&start, &idle), 0.01, 1e-6);
	assert_float_equal(overhead_between(&start, &busy), 0.0025, 1e-6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_period_settles_within_the_budget_without_wasting_it),
		cmocka_unit_test(the_period_is_restored_when_the_cost_falls),
		cmocka_unit_test(a_budget_that_cannot_be_met_stops_at_the_longest_period),
		cmocka_unit_test(idle_targets_count_as_one_busy_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

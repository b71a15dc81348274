// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "report/model/distribution.h"

static void few_values_give_exact_percentiles(void **state)
{
	struct distribution distribution = { 0 };

	for (uint64_t value = 200; value; value--)
		assert_int_equal(distribution_add(&distribution, value * 1000003, 1), 0);
	assert_int_equal(distribution_percentile(&distribution, 50), 100 * 1000003);
	assert_int_equal(distribution_percentile(&distribution, 99), 198 * 1000003);
	assert_int_equal(distribution_percentile(&distribution, 100), 200 * 1000003);
	distribution_free(&distribution);
}

static void many_values_stay_within_the_stated_error_and_memory(void **state)
{
	const uint64_t count = 100000;

	for (unsigned int shift = 0; shift <= 47; shift += 47) {
		struct distribution distribution = { 0 };

		for (uint64_t i = 1; i <= count; i++)
			assert_int_equal(distribution_add(&distribution, i << shift, 1), 0);
		assert_in_range(mem_usage(MEM_REPORT).bytes, 1, 64 << 10);
		for (unsigned int percent = 1; percent <= 100; percent++) {
			uint64_t exact = count * percent / 100 << shift;

			assert_in_range(distribution_percentile(&distribution, percent),
					exact - exact / 250, exact + exact / 250);
		}
		assert_int_equal(distribution.max, count << shift);
		distribution_free(&distribution);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_values_give_exact_percentiles),
		cmocka_unit_test(many_values_stay_within_the_stated_error_and_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

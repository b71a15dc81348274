// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/macros.h"
#include "report/formats/units.h"
#include "report/model/profile.h"

static struct catalog catalog;
static struct profile profile;

static int set_up(void **state)
{
	catalog_init(&catalog);
	profile_init(&profile, &catalog);
	return 0;
}

static int tear_down(void **state)
{
	profile_free(&profile);
	catalog_free(&catalog);
	return 0;
}

static void add(uint32_t stack, uint64_t weight, int64_t start_ns, int64_t end_ns)
{
	struct cell event = { { .stack = stack, .view = VIEW_STALLS },
			      { .count = 1, .weight = weight } };

	assert_int_equal(profile_add(&profile, event, start_ns, end_ns), 0);
}

static void more_events_on_known_stacks_take_no_more_memory(void **state)
{
	size_t bytes = 0;

	for (int round = 0; round < 10; round++) {
		for (int i = 0; i < 1000; i++)
			add(1 + i % 100, 5, i, i);
		if (!round)
			bytes = mem_usage(MEM_REPORT).bytes;
	}
	assert_int_equal(mem_usage(MEM_REPORT).bytes, bytes);
	assert_int_equal(profile.totals[VIEW_STALLS].weight, 50000);
}

static void a_wait_is_spread_over_its_slots_and_begins_in_one(void **state)
{
	static const uint64_t weights[] = { 250, 501, 250 };

	timeline_init(&profile.timeline, 0, NSEC_PER_SEC);
	assert_int_equal(profile.timeline.slot_ns, 5 * NSEC_PER_MSEC);
	add(1, 1001, 7500 * NSEC_PER_USEC, 17500 * NSEC_PER_USEC);
	assert_int_equal(profile_cell_count(&profile), ARRAY_SIZE(weights));
	for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
		assert_int_equal(profile_cell(&profile, i).key.slot, 1 + i);
		assert_int_equal(profile_cell(&profile, i).amount.weight, weights[i]);
		assert_int_equal(profile_cell(&profile, i).amount.count, 1);
		assert_int_equal(profile_cell(&profile, i).key.is_carried, i > 0);
	}
}

static void a_crowded_timeline_gets_coarser_and_loses_nothing(void **state)
{
	uint64_t first_half = 0, second_half = 0;

	timeline_init(&profile.timeline, 0, NSEC_PER_SEC);
	profile.timeline.most_cells = 250000;
	for (uint32_t stack = 1; stack <= 1300; stack++)
		add(stack, 200, 0, NSEC_PER_SEC);
	assert_int_equal(profile.timeline.slots, 100);
	assert_in_range(profile_cell_count(&profile), 1300 * 100, 1300 * 101);
	for (size_t i = 0; i < profile_cell_count(&profile); i++) {
		struct cell cell = profile_cell(&profile, i);

		*(cell.key.slot < 50 ? &first_half : &second_half) += cell.amount.weight;
	}
	assert_int_equal(first_half, 1300 * 100);
	assert_int_equal(second_half, 1300 * 100);
}

static void rounding_never_hides_a_remainder(void **state)
{
	assert_string_equal(as_percent(99999, 100000).text, "99.9%");
	assert_string_equal(as_percent(1, 100000).text, "<0.1%");
	assert_string_equal(as_percent(7, 7).text, "100%");
	assert_string_equal(as_duration(999999).text, "1.00 ms");
	assert_string_equal(as_bytes(1023).text, "1023 B");
	assert_string_equal(as_change(VIEW_ALLOC, -1536).text, "-1.50 KiB");
	assert_string_equal(as_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(more_events_on_known_stacks_take_no_more_memory,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_wait_is_spread_over_its_slots_and_begins_in_one,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_crowded_timeline_gets_coarser_and_loses_nothing,
						set_up, tear_down),
		cmocka_unit_test(rounding_never_hides_a_remainder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* What the rest of a thread's sampled waits is described as. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/macros.h"
#include "features/waits/ledger.h"

#define LOCK 0x1000

/* The lock that the remainder names, after one written wait for LOCK and one of @rest_ms passed over. */
static uint64_t lock_of_the_rest(uint64_t written_ms, bool is_sample, uint64_t rest_ms)
{
	const uint64_t written_ns = written_ms * NSEC_PER_MSEC,
		       paid_ns = is_sample ? written_ns : 0;
	struct jfrprof_stall_record record = { .lane = JFRPROF_LANE_OTHER,
					       .weight_ns = written_ns,
					       .lane_total_ns = paid_ns,
					       .lane_count = is_sample };
	struct weighted_event wait = { .size = written_ns, .stall.lock = LOCK }, rest;
	struct jfrprof_wait_totals_record totals = { 0 };
	struct ledger ledger = { 0 };

	ledger_weigh(&ledger, &record, &wait);
	totals.total_ns[JFRPROF_LANE_OTHER] = paid_ns + rest_ms * NSEC_PER_MSEC;
	totals.count[JFRPROF_LANE_OTHER] = is_sample + 1;
	assert_true(ledger_settle(&ledger, &totals, JFRPROF_LANE_OTHER, 0, &rest));
	assert_int_equal(rest.total, rest_ms * NSEC_PER_MSEC);
	ledger_free(&ledger);
	return rest.stall.lock;
}

static void a_kept_wait_stands_only_for_waits_of_its_length(void **state)
{
	assert_int_equal(lock_of_the_rest(300, false, 50), 0);
	assert_int_equal(lock_of_the_rest(50, false, 300), 0);
	assert_int_equal(lock_of_the_rest(50, false, 52), LOCK);
}

static void a_sample_stands_for_any(void **state)
{
	assert_int_equal(lock_of_the_rest(300, true, 50), LOCK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kept_wait_stands_only_for_waits_of_its_length),
		cmocka_unit_test(a_sample_stands_for_any),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

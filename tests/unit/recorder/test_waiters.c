// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "base/macros.h"
#include "recorder/waiters.h"

#include <cmocka.h>

#define WAITS(id, holder)                                                             \
	{                                                                             \
		.thread_id = id, .tid = id, .lock = 64 * holder, .holder_tid = holder \
	}
#define SCAN(waiters, waits, second)                                                               \
	assert_int_equal(waiters_update(waiters, waits, ARRAY_SIZE(waits), (second)*NSEC_PER_SEC), \
			 0)

static void only_the_members_of_a_cycle_are_deadlocked(void **state)
{
	/* 1 queues behind the cycle 2, 3, 4; 5 and 6 are another; 8 waits for one that runs. */
	const struct jfrprof_waiter waits[] = {
		WAITS(6, 5), WAITS(1, 3), WAITS(2, 3), WAITS(3, 4),
		WAITS(4, 2), WAITS(5, 6), WAITS(7, 8), WAITS(8, 9)
	};
	const size_t lengths[] = { 0, 3, 3, 3, 2, 2, 0, 0 };
	struct waiters waiters = { 0 };
	int nr_heads = 0;

	SCAN(&waiters, waits, 1);
	assert_true(waiters.has_cycle && !waiters.has_deadlock);
	SCAN(&waiters, waits, 1);
	for (uint32_t tid = 1; tid <= ARRAY_SIZE(lengths); tid++) {
		const struct waiter *waiter = waiters_find(&waiters, tid);

		assert_int_equal(waiter->cycle_length, lengths[tid - 1]);
		assert_int_equal(waiter->is_deadlocked, lengths[tid - 1] > 0);
		nr_heads += waiter->heads_cycle;
	}
	assert_int_equal(nr_heads, 2);
	waiters_free(&waiters);
}

static void a_cycle_in_which_a_thread_keeps_running_is_none(void **state)
{
	struct jfrprof_waiter waits[] = { WAITS(1, 2), WAITS(2, 1) };
	struct waiters waiters = { 0 };

	for (int second = 1; second < 20; second++) {
		waits[1].nr_switches++;
		SCAN(&waiters, waits, second);
		assert_false(waiters.has_deadlock);
	}
	waiters_free(&waiters);
}

static void a_timed_lock_counts_after_three_seconds(void **state)
{
	struct jfrprof_waiter waits[] = { WAITS(1, 2), WAITS(2, 1) };
	struct waiters waiters = { 0 };

	waits[0].flags = JFRPROF_WAITER_TIMED;
	for (int second = 1; second < 6; second++) {
		SCAN(&waiters, waits, second);
		assert_int_equal(waiters.has_deadlock, second >= 4);
	}
	waiters_free(&waiters);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_members_of_a_cycle_are_deadlocked),
		cmocka_unit_test(a_cycle_in_which_a_thread_keeps_running_is_none),
		cmocka_unit_test(a_timed_lock_counts_after_three_seconds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

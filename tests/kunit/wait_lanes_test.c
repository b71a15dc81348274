// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>

#include "core/pacing.h"
#include "track/wait_lanes.h"

#define MS NSEC_PER_MSEC
#define PERIOD (1000 * MS)

/* One stall that begins at @now, which becomes its end. Returns its weight. */
static u64 stall(struct jfrprof_stall_lane *lane, u64 length, u64 period, u64 *now)
{
	*now += length + 12345;
	return jfrprof_stall_account(lane, jfrprof_stall_judge(lane, length, false, period, *now),
				     length, period, *now);
}

static void weights_keep_the_total_and_the_share_of_each_length(struct kunit *test)
{
	const u64 lengths[] = { 20 * MS, 80 * MS };
	struct jfrprof_stall_lane lane = { .nr_seen = JFRPROF_FIRST_STALLS, .usual_ns = 50 * MS };
	u64 now = 0, weights[2] = {};
	u32 written = 0, i;

	for (i = 0; i < 100000; i++) {
		u64 weight = stall(&lane, lengths[i % 2], PERIOD, &now);

		weights[i % 2] += weight;
		written += !!weight;
	}
	KUNIT_EXPECT_LT(test, written, 10000);
	KUNIT_EXPECT_LE(test, abs((s64)(weights[0] + weights[1] - 5000 * PERIOD)), PERIOD);
	KUNIT_EXPECT_LT(test, abs((s64)(weights[0] - 1000 * PERIOD)), 100 * PERIOD);
}

static void each_outlier_among_polls_is_kept_as_it_is(struct kunit *test)
{
	struct jfrprof_stall_lane lane = {};
	u64 now = 0;
	u32 i;

	for (i = 1; i <= 1000; i++) {
		if (i % 5)
			stall(&lane, 20 * MS, 100 * PERIOD, &now);
		else
			KUNIT_ASSERT_EQ(test, stall(&lane, 150 * MS, 100 * PERIOD, &now), 150 * MS);
	}
}

static void the_period_settles_where_the_limit_is_met_and_goes_with_the_flood(struct kunit *test)
{
	const u32 limit = 200, offered = 5000; /* stalls of 20 ms in each second */
	struct jfrprof_pacing pacing = {};
	u64 now = NSEC_PER_SEC, owed = 0;
	u32 late = 0, i;

	for (i = 0; i < 20 * offered; i++, now += NSEC_PER_SEC / offered) {
		owed += 20 * MS;
		if (owed < jfrprof_pacing_period(&pacing, limit, 20 * MS, now))
			continue;
		owed = 0;
		jfrprof_pacing_count(&pacing, limit, 20 * MS);
		late += i >= 10 * offered;
	}
	KUNIT_EXPECT_LT(test, abs((int)late - (int)(10 * limit)), limit);
	KUNIT_EXPECT_EQ(test,
			jfrprof_pacing_period(&pacing, limit, 20 * MS, now + 10 * NSEC_PER_SEC), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(weights_keep_the_total_and_the_share_of_each_length),
	KUNIT_CASE(each_outlier_among_polls_is_kept_as_it_is),
	KUNIT_CASE(the_period_settles_where_the_limit_is_met_and_goes_with_the_flood),
	{}
};

static struct kunit_suite suite = { .name = "jfrprof_wait_lanes", .test_cases = cases };
kunit_test_suite(suite);

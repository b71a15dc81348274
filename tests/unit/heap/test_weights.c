// SPDX-License-Identifier: GPL-2.0-or-later
/* A sample's weight, and its way through the throttle. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/macros.h"
#include "features/heap/throttle.h"
#include "features/heap/weight.h"

#define INTERVAL 524288

static void weight_is_size_over_the_chance_of_a_hit(void **state)
{
	assert_int_equal(sample_weight(16, INTERVAL), 524296);
	assert_int_equal(sample_weight(4096, INTERVAL), 526339);
	assert_int_equal(sample_weight(524288, INTERVAL), 829411);
	assert_int_equal(sample_weight(2 << 20, INTERVAL), 2136279);
	assert_int_equal(sample_weight(64 << 20, INTERVAL), 67108864);
}

static void impossible_sizes_have_bounded_weights(void **state)
{
	assert_int_equal(sample_weight(0, INTERVAL), 0);
	assert_int_equal(sample_weight(100, 0), 100);
	assert_int_equal(sample_weight(UINT64_MAX, 1), MAX_SAMPLE_WEIGHT);
	assert_int_equal(sample_weight(1, UINT64_MAX), MAX_SAMPLE_WEIGHT);
}

static void refused_weights_join_the_written_sample(void **state)
{
	struct heap_node samples[4] = { 0 };
	struct throttle throttle;

	throttle_init(&throttle, NSEC_PER_SEC, 1);
	for (int i = 0; i < 3; i++) {
		assert_null(throttle_take_due(&throttle, i));
		throttle_offer(&throttle, &samples[i], 10 * (i + 1), 1, i);
	}
	assert_int_equal(throttle_take_due(&throttle, NSEC_PER_SEC)->key, 60);
	assert_null(throttle_offer(&throttle, &samples[3], 40, 1, NSEC_PER_SEC));
	assert_null(throttle_take_due(&throttle, NSEC_PER_SEC + 1));
	assert_int_equal(throttle_take_due(&throttle, UINT64_MAX)->key, 40);
	throttle_free(&throttle);
}

static void late_sample_waits_for_the_next_window(void **state)
{
	struct heap_node samples[2] = { 0 };
	struct throttle throttle;

	throttle_init(&throttle, NSEC_PER_SEC, 1);
	throttle_offer(&throttle, &samples[0], 10, 1, 0);
	assert_non_null(throttle_take_due(&throttle, NSEC_PER_SEC));
	throttle_offer(&throttle, &samples[1], 10, 1, 1);
	assert_null(throttle_take_due(&throttle, NSEC_PER_SEC));
	assert_non_null(throttle_take_due(&throttle, 2 * NSEC_PER_SEC));
	throttle_free(&throttle);
}

struct written {
	uint64_t events;
	uint64_t bytes[2]; /* of the small and of the huge blocks */
};

#define HUGE_EVERY 65

/* A site of huge blocks and one of small blocks, with half of the bytes each. */
static struct written run_two_sites(uint64_t rate, size_t candidates, uint64_t duration_ns)
{
	struct heap_node *samples = calloc(candidates, sizeof(*samples)), *due;
	struct written written = { 0 };
	struct throttle throttle;

	throttle_init(&throttle, NSEC_PER_SEC / rate, 3);
	for (size_t i = 0; i <= candidates; i++) {
		uint64_t now = i < candidates ? duration_ns * i / candidates : UINT64_MAX;

		while ((due = throttle_take_due(&throttle, now))) {
			written.events++;
			written.bytes[(due - samples) % HUGE_EVERY == 0] += due->key;
		}
		if (i < candidates)
			throttle_offer(&throttle, &samples[i],
				       i % HUGE_EVERY ? INTERVAL : 64 * INTERVAL, 1, now);
	}
	throttle_free(&throttle);
	free(samples);
	return written;
}

static void throttle_keeps_the_rate_the_total_and_the_sites(void **state)
{
	const size_t rounds = 4600;
	struct written written = run_two_sites(300, rounds * HUGE_EVERY, 10 * NSEC_PER_SEC);
	uint64_t half = rounds * 64 * INTERVAL;

	assert_in_range(written.events, 2990, 3000);
	assert_int_equal(written.bytes[0] + written.bytes[1], 2 * half);
	assert_in_range(written.bytes[1], half * 0.92, half * 1.08);
}

static void low_and_high_rates_are_held_too(void **state)
{
	assert_in_range(run_two_sites(2, 10000, 10 * NSEC_PER_SEC).events, 19, 20);
	assert_in_range(run_two_sites(7, 10000, 10 * NSEC_PER_SEC).events, 69, 70);
	assert_in_range(run_two_sites(20000, 100000, NSEC_PER_SEC).events, 19000, 21000);
}

static void nothing_is_merged_under_the_rate(void **state)
{
	assert_int_equal(run_two_sites(300, 2000, 10 * NSEC_PER_SEC).events, 2000);
}

static void an_owner_that_offers_little_keeps_its_samples_beside_a_flood(void **state)
{
	const size_t count = 100000, quiet_every = 1000;
	struct heap_node *samples = calloc(count, sizeof(*samples)), *due;
	struct throttle throttle;
	size_t whole = 0;

	throttle_init(&throttle, NSEC_PER_SEC / 300, 3);
	for (size_t i = 0; i <= count; i++) {
		uint64_t now = i < count ? 10 * NSEC_PER_SEC * i / count : UINT64_MAX;

		while ((due = throttle_take_due(&throttle, now)))
			whole += (due - samples) % quiet_every == 0 && due->key == INTERVAL;
		if (i < count)
			throttle_offer(&throttle, &samples[i], INTERVAL,
				       i % quiet_every ? 100 : 200, now);
	}
	assert_in_range(whole, 85, 100); /* the two share a lane in one window of 32 */
	throttle_free(&throttle);
	free(samples);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(weight_is_size_over_the_chance_of_a_hit),
		cmocka_unit_test(impossible_sizes_have_bounded_weights),
		cmocka_unit_test(refused_weights_join_the_written_sample),
		cmocka_unit_test(late_sample_waits_for_the_next_window),
		cmocka_unit_test(throttle_keeps_the_rate_the_total_and_the_sites),
		cmocka_unit_test(low_and_high_rates_are_held_too),
		cmocka_unit_test(an_owner_that_offers_little_keeps_its_samples_beside_a_flood),
		cmocka_unit_test(nothing_is_merged_under_the_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

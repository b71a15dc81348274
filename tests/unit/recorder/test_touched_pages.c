// SPDX-License-Identifier: GPL-2.0-or-later
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/macros.h"
#include "features/resident/touched_pages.h"

#define SPACE 7
#define BITS 20
#define MIB (1ULL << BITS)
#define BASE 0x7f0000000000ULL

static struct touched_pages pages;

static int set_up(void **state)
{
	pages = TOUCHED_PAGES_INIT(SPACE);
	return 0;
}

static int tear_down(void **state)
{
	touched_pages_free(&pages);
	return mem_usage(MEM_RESIDENT).bytes ? -1 : 0;
}

static uint64_t watched(uint64_t span)
{
	return jfrprof_watched_page(SPACE, BASE + span * MIB, BITS);
}

static void add(struct jfrprof_fault_record record)
{
	record.interval_bits = BITS;
	record.nr_pages = record.nr_pages ?: 1;
	assert_int_equal(
		touched_pages_add(&pages, &(struct event){ .record = &record.header,
							   .thread = &(struct thread){ 0 } }),
		0);
}

static void add_and_confirm(uint64_t span)
{
	add((struct jfrprof_fault_record){ .address = watched(span) });
	touched_pages_note(&pages, watched(span), JFRPROF_PAGE_ANONYMOUS, 0);
}

static uint64_t resident_bytes(void)
{
	uint64_t bytes = 0;

	map_for_each(slot, &pages.by_address)
	{
		if (touched_page_is_resident(slot->pointer))
			bytes += touched_page_weight(&pages, slot->pointer);
	}
	return bytes;
}

static double error(void)
{
	double variance = 0;

	map_for_each(slot, &pages.by_address) variance +=
		touched_page_variance(&pages, slot->pointer);
	return sqrt(variance);
}

static void no_stride_stays_in_step_with_the_watched_pages(void **state)
{
	for (uint64_t stride = 2; stride <= 600; stride++) {
		const unsigned int spans = 20000;
		unsigned int in_first_half = 0;

		for (uint64_t span = 0; span < spans; span++)
			in_first_half += watched(span) / 4096 % (2 * stride) < stride;
		assert_in_range(in_first_half, spans * 0.47, spans * 0.53);
	}
}

static void address_that_is_used_again_counts_once(void **state)
{
	for (int i = 0; i < 100; i++)
		add_and_confirm(3);
	assert_int_equal(resident_bytes(), MIB);
}

static void check_that_comes_before_the_fault_is_handled_loses_nothing(void **state)
{
	add((struct jfrprof_fault_record){ .address = watched(0) });
	touched_pages_note(&pages, watched(0), JFRPROF_PAGE_ABSENT, NSEC_PER_MSEC);
	assert_int_equal(resident_bytes(), 0);
	touched_pages_note(&pages, watched(0), JFRPROF_PAGE_FILE, 2 * NSEC_PER_MSEC);
	assert_int_equal(resident_bytes(), MIB);
	touched_pages_note(&pages, watched(0), JFRPROF_PAGE_ABSENT, 3 * NSEC_PER_MSEC);
	assert_int_equal(pages.by_address.count, 0);
}

static void swapped_page_is_kept_but_not_counted(void **state)
{
	add_and_confirm(0);
	touched_pages_note(&pages, watched(0), JFRPROF_PAGE_SWAPPED, 60 * NSEC_PER_SEC);
	assert_int_equal(resident_bytes(), 0);
	touched_pages_note(&pages, watched(0), JFRPROF_PAGE_ANONYMOUS, 61 * NSEC_PER_SEC);
	assert_int_equal(resident_bytes(), MIB);
}

static void unchecked_pages_count_newest_first_as_far_as_they_fit(void **state)
{
	add_and_confirm(100);
	for (uint64_t span = 0; span <= 20; span += 2)
		add((struct jfrprof_fault_record){ .header.time_ns = 1 + span,
						   .address = watched(span),
						   .nr_pages = 2,
						   .previous_address = span ? watched(span - 2) : 0,
						   .previous_nr_pages = span ? 2 : 0,
						   .previous_state = JFRPROF_PAGE_ANONYMOUS });
	assert_int_equal(resident_bytes(), 21 * MIB);
	touched_pages_fit(&pages, &(struct jfrprof_resident){ .anonymous_bytes = 7 * MIB });
	assert_int_equal(resident_bytes(), 7 * MIB);
	assert_non_null(map_get(&pages.by_address, watched(100)));
	assert_non_null(map_get(&pages.by_address, watched(14)));
	assert_null(map_get(&pages.by_address, watched(13)));
}

static void thinning_keeps_the_total_within_its_error(void **state)
{
	for (uint64_t span = 0; span < 20000; span++) {
		add_and_confirm(span);
		if (span == 5000 || span == 10000)
			touched_pages_thin(&pages);
	}
	assert_in_range(pages.by_address.count, 4500, 5500);
	assert_true(fabs((double)resident_bytes() - 20000.0 * MIB) < 3 * error());
	assert_true(error() < 400 * MIB);
}

static void unchecked_huge_page_counts_in_full_after_thinning(void **state)
{
	touched_pages_thin(&pages);
	add((struct jfrprof_fault_record){ .address = watched(0), .nr_pages = 512 });
	add((struct jfrprof_fault_record){ .address = watched(512),
					   .previous_address = watched(0),
					   .previous_nr_pages = 512,
					   .previous_state = JFRPROF_PAGE_ANONYMOUS });
	assert_in_range(resident_bytes(), 450 * MIB, 570 * MIB);
}

static void long_run_has_the_error_of_one_page_and_lone_pages_each_their_own(void **state)
{
	for (uint64_t span = 0; span < 100; span++)
		add_and_confirm(span);
	assert_in_range(error(), 0.99 * MIB, MIB);
	for (uint64_t span = 200; span < 398; span += 2)
		add_and_confirm(span);
	assert_in_range(error(), 9.9 * MIB, 10 * MIB);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(no_stride_stays_in_step_with_the_watched_pages),
		TEST(address_that_is_used_again_counts_once),
		TEST(check_that_comes_before_the_fault_is_handled_loses_nothing),
		TEST(swapped_page_is_kept_but_not_counted),
		TEST(unchecked_pages_count_newest_first_as_far_as_they_fit),
		TEST(thinning_keeps_the_total_within_its_error),
		TEST(unchecked_huge_page_counts_in_full_after_thinning),
		TEST(long_run_has_the_error_of_one_page_and_lone_pages_each_their_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

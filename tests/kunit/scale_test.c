// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>
#include <linux/vmalloc.h>

#include "core/buckets.h"
#include "track/mapping_budget.h"
/* Built in again, since the module exports nothing. */
#include "core/memory.c"

static void chains_stay_short_with_all_the_threads_that_fit(struct kunit *test)
{
	/* As far apart as the slab allocator puts Debian's tasks: three in 32 KiB. */
	const u64 memory = 64ULL * SZ_1G, nr_threads = memory / SZ_128K, task_size = 9792;
	const u32 nr_buckets = jfrprof_nr_buckets(memory);
	u16 *chains = vzalloc(nr_buckets * sizeof(*chains)), longest = 0;
	u64 i;

	KUNIT_ASSERT_NOT_NULL(test, chains);
	for (i = 0; i < nr_threads; i++) {
		const void *task = (void *)(PAGE_OFFSET + i / 3 * SZ_32K + i % 3 * task_size);
		u16 length = ++chains[jfrprof_bucket(task, nr_buckets - 1)];

		longest = max(longest, length);
	}
	vfree(chains);
	KUNIT_EXPECT_LE(test, longest, 20);
}

static void a_large_object_needs_no_contiguous_memory(struct kunit *test)
{
	struct jfrprof_memory memory = {};
	const size_t bytes = SZ_32K + 1;
	void *object = jfrprof_alloc(&memory, JFRPROF_MEMORY_TABLES, bytes, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, object);
	KUNIT_EXPECT_TRUE(test, is_vmalloc_addr(object));
	KUNIT_EXPECT_NULL(test, memchr_inv(object, 0, bytes));
	jfrprof_free(&memory, JFRPROF_MEMORY_TABLES, object, bytes);
}

/* Takes snapshots of @size for as long as they are granted, and returns what the user then has. */
static long take_all(long *used, long own, long size)
{
	for (; jfrprof_snapshot_fits_budget(*used, own, size); own += size)
		*used += size;
	return own;
}

static void no_target_uses_up_the_memory_for_mappings(struct kunit *test)
{
	long used = 0, after_large = take_all(&used, 0, SZ_128K), after_small;

	after_small = take_all(&used, after_large, SZ_2K);
	KUNIT_EXPECT_GT(test, after_large, SZ_16M);
	KUNIT_EXPECT_GT(test, after_small - after_large, SZ_4M);
	/* Another user. */
	KUNIT_EXPECT_GT(test, take_all(&used, 0, SZ_128K), SZ_4M);
	KUNIT_EXPECT_LT(test, used, JFRPROF_MAX_MAPPING_BYTES);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(chains_stay_short_with_all_the_threads_that_fit),
	KUNIT_CASE(a_large_object_needs_no_contiguous_memory),
	KUNIT_CASE(no_target_uses_up_the_memory_for_mappings),
	{},
};

static struct kunit_suite suite = { .name = "jfrprof_scale", .test_cases = cases };
kunit_test_suite(suite);

// SPDX-License-Identifier: GPL-2.0-or-later
#include <kunit/test.h>

/* Built in again, since the module exports nothing. */
#include "core/node_pages.c"
#include "core/ring.c"

#define RING_SIZE PAGE_SIZE

static int make_ring(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct jfrprof_ring), GFP_KERNEL);
	return test->priv ? jfrprof_ring_init(test->priv, RING_SIZE, NUMA_NO_NODE) : -ENOMEM;
}

static void free_ring(struct kunit *test)
{
	if (test->priv)
		jfrprof_ring_destroy(test->priv);
}

static bool write_record(struct jfrprof_ring *ring, u32 size, enum jfrprof_fill fill)
{
	const struct jfrprof_record header = { JFRPROF_RECORD_CPU_SAMPLE, 16, size, 77 };
	void *room = jfrprof_ring_reserve(ring, size, fill);

	if (!room) {
		jfrprof_ring_count_loss(ring);
		return false;
	}
	memset(room, 0xab, size);
	jfrprof_ring_commit(ring, &header);
	return true;
}

static unsigned int fill_up(struct jfrprof_ring *ring, enum jfrprof_fill fill)
{
	unsigned int written = 0;

	while (write_record(ring, 64, fill))
		written++;
	return written;
}

static const struct jfrprof_record *record_at(const struct jfrprof_ring *ring, u32 offset)
{
	return (const void *)(ring->data + offset);
}

static void a_ring_lies_on_the_node_that_was_asked_for(struct kunit *test)
{
	struct jfrprof_ring ring;
	int node, at;

	for_each_node_state(node, N_MEMORY)
	{
		KUNIT_ASSERT_EQ(test, jfrprof_ring_init(&ring, 16 * PAGE_SIZE, node), 0);
		for (at = 0; at < ring.size; at += PAGE_SIZE)
			KUNIT_EXPECT_EQ(test, page_to_nid(vmalloc_to_page(ring.data + at)), node);
		jfrprof_ring_destroy(&ring);
	}
}

static void a_record_is_invisible_until_committed(struct kunit *test)
{
	struct jfrprof_ring *ring = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, jfrprof_ring_reserve(ring, 64, JFRPROF_FILL_SAMPLES));
	KUNIT_EXPECT_EQ(test, ring->page->head, 0);
	KUNIT_ASSERT_TRUE(test, write_record(ring, 40, JFRPROF_FILL_SAMPLES));
	KUNIT_EXPECT_EQ(test, ring->page->head, 40);
	KUNIT_EXPECT_EQ(test, record_at(ring, 0)->time_ns, 77);
}

static void a_full_ring_refuses_and_counts_the_new_record(struct kunit *test)
{
	struct jfrprof_ring *ring = test->priv;

	KUNIT_EXPECT_EQ(test, fill_up(ring, JFRPROF_FILL_DEFINITIONS), RING_SIZE / 64);
	KUNIT_EXPECT_EQ(test, ring->page->lost, 1);
	KUNIT_EXPECT_EQ(test, ring->page->head, RING_SIZE);
	ring->page->tail = 64;
	KUNIT_EXPECT_EQ(test, fill_up(ring, JFRPROF_FILL_DEFINITIONS), 1);
}

static void emitters_leave_room_for_samples_and_those_for_definitions(struct kunit *test)
{
	struct jfrprof_ring *ring = test->priv;

	KUNIT_EXPECT_EQ(test, fill_up(ring, JFRPROF_FILL_EMITTED), 40);
	KUNIT_EXPECT_EQ(test, fill_up(ring, JFRPROF_FILL_FREES), 8);
	KUNIT_EXPECT_EQ(test, fill_up(ring, JFRPROF_FILL_SAMPLES), 8);
	KUNIT_EXPECT_EQ(test, fill_up(ring, JFRPROF_FILL_DEFINITIONS), 8);
}

static void a_record_never_wraps(struct kunit *test)
{
	struct jfrprof_ring *ring = test->priv;

	KUNIT_ASSERT_TRUE(test, write_record(ring, RING_SIZE - 8, JFRPROF_FILL_DEFINITIONS));
	ring->page->tail = ring->page->head;
	KUNIT_ASSERT_TRUE(test, write_record(ring, 64, JFRPROF_FILL_SAMPLES));
	KUNIT_EXPECT_EQ(test, record_at(ring, RING_SIZE - 8)->type, JFRPROF_RECORD_PAD);
	KUNIT_EXPECT_EQ(test, record_at(ring, RING_SIZE - 8)->size, 8);
	KUNIT_EXPECT_EQ(test, record_at(ring, 0)->size, 64);
	KUNIT_EXPECT_EQ(test, ring->page->head, RING_SIZE + 64);
}

static void padding_never_overwrites_unread_records(struct kunit *test)
{
	struct jfrprof_ring *ring = test->priv;

	KUNIT_ASSERT_TRUE(test, write_record(ring, RING_SIZE - 32, JFRPROF_FILL_DEFINITIONS));
	ring->page->tail = 56;
	KUNIT_EXPECT_FALSE(test, write_record(ring, 64, JFRPROF_FILL_DEFINITIONS));
	ring->page->tail = 64;
	KUNIT_EXPECT_TRUE(test, write_record(ring, 64, JFRPROF_FILL_DEFINITIONS));
}

static void a_scribbled_control_page_only_fills_the_ring(struct kunit *test)
{
	static const u64 tails[] = { 65, U64_MAX / 2, -RING_SIZE, U64_MAX - 2 * RING_SIZE };
	struct jfrprof_ring *ring = test->priv;
	int i;

	KUNIT_ASSERT_TRUE(test, write_record(ring, 64, JFRPROF_FILL_SAMPLES));
	for (i = 0; i < ARRAY_SIZE(tails); i++) {
		ring->page->head = ring->page->lost = ring->page->tail = tails[i];
		KUNIT_EXPECT_FALSE(test, write_record(ring, 64, JFRPROF_FILL_DEFINITIONS));
	}
	ring->page->tail = 64;
	KUNIT_ASSERT_TRUE(test, write_record(ring, 64, JFRPROF_FILL_SAMPLES));
	KUNIT_EXPECT_EQ(test, ring->page->head, 128);
	KUNIT_EXPECT_EQ(test, ring->page->lost, ARRAY_SIZE(tails));
}

static void the_reader_is_wanted_from_a_quarter_full(struct kunit *test)
{
	struct jfrprof_ring *ring = test->priv;

	KUNIT_ASSERT_TRUE(test, write_record(ring, RING_SIZE / 4 - 16, JFRPROF_FILL_SAMPLES));
	KUNIT_EXPECT_FALSE(test, jfrprof_ring_wants_reader(ring));
	KUNIT_ASSERT_TRUE(test, write_record(ring, 16, JFRPROF_FILL_SAMPLES));
	KUNIT_EXPECT_TRUE(test, jfrprof_ring_wants_reader(ring));
}

static struct kunit_case ring_cases[] = {
	KUNIT_CASE(a_ring_lies_on_the_node_that_was_asked_for),
	KUNIT_CASE(a_record_is_invisible_until_committed),
	KUNIT_CASE(a_full_ring_refuses_and_counts_the_new_record),
	KUNIT_CASE(emitters_leave_room_for_samples_and_those_for_definitions),
	KUNIT_CASE(a_record_never_wraps),
	KUNIT_CASE(padding_never_overwrites_unread_records),
	KUNIT_CASE(a_scribbled_control_page_only_fills_the_ring),
	KUNIT_CASE(the_reader_is_wanted_from_a_quarter_full),
	{}
};

static struct kunit_suite ring_suite = {
	.name = "jfrprof_ring",
	.init = make_ring,
	.exit = free_ring,
	.test_cases = ring_cases,
};
kunit_test_suite(ring_suite);

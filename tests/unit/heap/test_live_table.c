// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/macros.h"
#include "features/heap/live_table.h"

#define CAPACITY 4096
#define QUEUE_SIZE 16

struct fixture {
	struct live_table table;
	size_t held;
};

struct sample {
	struct live_block block;
	struct fixture *fixture;
	int site;
};

static void release(struct live_block *block)
{
	container_of(block, struct sample, block)->fixture->held--;
	free(block);
}

static int set_up(void **state)
{
	struct fixture *fixture = calloc(1, sizeof(*fixture));
	struct live_table_config config = { CAPACITY, QUEUE_SIZE, 1, release };

	live_table_init(&fixture->table, &config);
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	live_table_free(&fixture->table);
	assert_int_equal(fixture->held, 0);
	assert_int_equal(mem_usage(MEM_LEAKS).bytes, 0);
	free(fixture);
	return 0;
}

static void add(struct fixture *fixture, uint64_t space, uint64_t id, uint64_t weight, int site)
{
	struct sample *sample = calloc(1, sizeof(*sample));

	sample->fixture = fixture;
	sample->site = site;
	fixture->held++;
	live_table_add(&fixture->table, &sample->block, space, id, weight);
}

static uint64_t bytes_in(const struct reservoir *reservoir, int site)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < reservoir_count(reservoir); i++) {
		struct heap_node *node = reservoir_at(reservoir, i);

		if (container_of(node, struct sample, block.weighted)->site == site)
			bytes += node->key;
	}
	return bytes;
}

static uint64_t bytes_of_site(const struct fixture *fixture, int site)
{
	return bytes_in(&fixture->table.running, site) + bytes_in(&fixture->table.exited, site);
}

static void each_process_has_its_own_blocks(void **state)
{
	struct fixture *fixture = *state;

	add(fixture, 1, 7, 100, 0);
	add(fixture, 2, 7, 30, 0);
	live_table_remove(&fixture->table, 2, 7);
	live_table_remove(&fixture->table, 3, 7);
	assert_int_equal(fixture->table.running_bytes, 100);
	assert_int_equal(live_table_space_bytes(&fixture->table, 1), 100);
	assert_int_equal(fixture->held, 1);
}

static void reused_id_replaces_the_older_block(void **state)
{
	struct fixture *fixture = *state;

	add(fixture, 1, 7, 100, 0);
	add(fixture, 1, 7, 30, 0);
	assert_int_equal(fixture->table.running_bytes, 30);
	assert_int_equal(fixture->held, 1);
}

static void exit_keeps_blocks_while_exec_and_lost_frees_drop_them(void **state)
{
	struct fixture *fixture = *state;

	for (int space = 1; space <= 4; space++)
		add(fixture, space, 1, 1 << space, space);
	live_table_space_exited(&fixture->table, 1);
	live_table_space_replaced(&fixture->table, 2);
	assert_int_equal(live_table_space_uncertain(&fixture->table, 3), 1);
	add(fixture, 3, 2, 100, 3);
	assert_int_equal(bytes_of_site(fixture, 1), 2);
	assert_int_equal(bytes_of_site(fixture, 2), 0);
	assert_int_equal(bytes_of_site(fixture, 3), 100);
	assert_int_equal(fixture->table.exited_bytes, 2);
	assert_int_equal(fixture->table.discarded_bytes, 8);
	assert_int_equal(fixture->table.running_bytes, 116);
	assert_int_equal(fixture->table.old_objects.by_span.nodes.count, 3);
}

/* Site 0 leaks small blocks, site 1 huge ones, and site 2 frees everything at the very end. */
static void overfull_table_stays_bounded_and_unbiased(void **state)
{
	const uint64_t rounds = 64000, leaked = rounds * 1000;
	struct fixture *fixture = *state;

	for (uint64_t i = 0; i < rounds; i++) {
		add(fixture, 1, 3 * i + 1, 1000, 0);
		if (i % 64 == 0)
			add(fixture, 2, 3 * i + 2, 64000, 1);
		add(fixture, 1, 3 * i + 3, 1000, 2);
		assert_true(fixture->held <= CAPACITY + QUEUE_SIZE);
	}
	assert_int_equal(fixture->table.running_bytes, 3 * leaked);
	for (uint64_t i = 0; i < rounds; i++)
		live_table_remove(&fixture->table, 1, 3 * i + 3);
	assert_in_range(bytes_of_site(fixture, 0), leaked * 0.9, leaked * 1.1);
	assert_in_range(bytes_of_site(fixture, 1), leaked * 0.9, leaked * 1.1);
	assert_int_equal(bytes_of_site(fixture, 2), 0);
	assert_int_equal(live_table_space_bytes(&fixture->table, 1), bytes_of_site(fixture, 0));
	assert_int_equal(live_table_space_bytes(&fixture->table, 2), bytes_of_site(fixture, 1));
}

static void precision_returns_after_a_burst_is_freed(void **state)
{
	struct fixture *fixture = *state;

	for (int id = 1; id <= 10 * CAPACITY; id++)
		add(fixture, 1, id, 1000, 0);
	for (int id = 1; id <= 10 * CAPACITY; id++)
		live_table_remove(&fixture->table, 1, id);
	assert_int_equal(fixture->held, 0);
	add(fixture, 1, 1, 1000, 1);
	assert_int_equal(bytes_of_site(fixture, 1), 1000);
}

static void ended_processes_do_not_crowd_out_running_ones(void **state)
{
	struct fixture *fixture = *state;

	add(fixture, 1, 1, 10, 1);
	for (int space = 2; space < 2 + CAPACITY; space++) {
		for (int id = 1; id <= 5; id++)
			add(fixture, space, id, 1000, 0);
		live_table_space_exited(&fixture->table, space);
	}
	assert_int_equal(bytes_of_site(fixture, 1), 10);
	assert_int_equal(bytes_of_site(fixture, 0), CAPACITY * 5000);
	assert_int_equal(fixture->table.exited_bytes, CAPACITY * 5000);
	assert_true(fixture->held <= 1 + CAPACITY + QUEUE_SIZE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_process_has_its_own_blocks),
		TEST(reused_id_replaces_the_older_block),
		TEST(exit_keeps_blocks_while_exec_and_lost_frees_drop_them),
		TEST(overfull_table_stays_bounded_and_unbiased),
		TEST(precision_returns_after_a_burst_is_freed),
		TEST(ended_processes_do_not_crowd_out_running_ones),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

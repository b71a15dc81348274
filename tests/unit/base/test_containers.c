// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/intern.h"
#include "base/sort.h"
#include "tests/unit/caps.h"

#include <cmocka.h>

#define KEYS 500

struct model {
	uint64_t values[KEYS]; /* 0 stands for absent */
	size_t count;
	size_t visits;
};

static bool remove_odd_values(struct map_slot *slot, void *context)
{
	struct model *model = context;

	model->visits++;
	assert_int_equal(slot->value, model->values[slot->key]);
	if (!(slot->value & 1))
		return false;
	model->values[slot->key] = 0;
	model->count--;
	return true;
}

static void assert_map_equals(const struct map *map, const struct model *model)
{
	size_t seen = 0;

	map_for_each(slot, map)
	{
		assert_int_equal(slot->value, model->values[slot->key]);
		seen++;
	}
	assert_int_equal(seen, model->count);
	assert_int_equal(map->count, model->count);
	for (uint64_t key = 0; key < KEYS; key++)
		assert_int_equal(!!map_find(map, key), !!model->values[key]);
}

static void map_agrees_with_a_plain_array(void **state)
{
	struct map map = MAP_INIT(MEM_RECORDER);
	struct model model = { 0 };

	srandom(1);
	for (int step = 1; step <= 100000; step++) {
		uint64_t key = random() % KEYS;

		model.count -= !!model.values[key];
		if (random() % 4) {
			map_insert(&map, key)->value = model.values[key] = random() + 1;
			model.count++;
		} else {
			assert_int_equal(map_remove(&map, key), !!model.values[key]);
			model.values[key] = 0;
		}
		if (step % 1000 == 0) {
			size_t entries = model.count;

			model.visits = 0;
			map_remove_if(&map, remove_odd_values, &model);
			assert_int_equal(model.visits, entries);
			assert_map_equals(&map, &model);
		}
	}
	map_free(&map);
}

static void intern_numbers_keys_in_order_of_first_sight(void **state)
{
	struct intern intern = INTERN_INIT(MEM_RECORDER);
	char key[32];
	bool is_new;

	for (int pass = 0; pass < 2; pass++) {
		for (int i = 1; i <= 1000; i++) {
			int size = snprintf(key, sizeof(key), "%0*d", i % 20, i);

			assert_int_equal(intern_add(&intern, key, size, &is_new), i);
			assert_int_equal(is_new, pass == 0);
			assert_string_equal(intern_key(&intern, i), key);
		}
	}
	assert_int_equal(intern_find(&intern, "", 0), 0);
	assert_int_equal(intern_add(&intern, NULL, 0, NULL), 1001);
	assert_int_equal(intern_find(&intern, "", 0), 1001);
	intern_free(&intern);
}

/* With the fixed hash these all start in the first 32nd of the largest table that they need. */
static void keys_chosen_to_crowd_a_map_cost_no_more_than_others(void **state)
{
	const size_t slots = 1 << 20, count = slots / 4 * 3;
	struct map map = MAP_INIT(MEM_RECORDER);
	uint64_t key = 0;

	while (map.count < count)
		if (hash_u64(++key) % slots < slots / 32)
			map_insert(&map, key)->value = ~key;
	for (; key; key--) {
		if (hash_u64(key) % slots >= slots / 32)
			continue;
		assert_int_equal(map_find(&map, key)->value, ~key);
		map_remove(&map, key);
	}
	assert_int_equal(map.count, 0);
	map_free(&map);
}

static void ordinary_keys_leave_the_order_of_a_map_repeatable(void **state)
{
	struct map map = MAP_INIT(MEM_RECORDER);

	srandom(1);
	while (map.count < 3 << 16)
		map_insert(&map, random());
	assert_int_equal(map.seed, 0);
	map_free(&map);
}

static void keys_with_one_hash_are_interned_apart_and_quickly(void **state)
{
	/* The last word multiplies all that came before it by 0. */
	uint64_t key[4] = { [3] = HASH_MULTIPLIER };
	struct intern intern = INTERN_INIT(MEM_RECORDER);

	for (int pass = 0; pass < 2; pass++) {
		for (key[0] = 1; key[0] <= 200000; key[0]++) {
			assert_int_equal(hash_bytes(key, sizeof(key)), 0);
			assert_int_equal(intern_add(&intern, key, sizeof(key), NULL), key[0]);
		}
	}
	intern_free(&intern);
}

static void buffer_grows_for_long_text_and_refuses_absurd_sizes(void **state)
{
	struct buffer buffer = BUFFER_INIT(MEM_RECORDER);

	assert_int_equal(buffer_append(&buffer, "ab", 2), 0);
	assert_int_equal(buffer_printf(&buffer, "%500d", 7), 0);
	assert_int_equal(buffer.size, 502);
	assert_string_equal((char *)buffer.data + 500, " 7");
	assert_false(buffer.failed);
	assert_int_equal(buffer_append(&buffer, "", SIZE_MAX - 10), -ENOMEM);
	assert_true(buffer.failed);
	assert_int_equal(buffer.size, 502);
	buffer_free(&buffer);
}

static void freed_memory_leaves_only_its_peak(void **state)
{
	ARRAY(uint64_t) numbers = { 0 };

	for (uint64_t i = 0; i < 1000; i++)
		*array_push(&numbers, MEM_REPORT) = i;
	assert_int_equal(numbers.items[999], 999);
	assert_in_range(mem_usage(MEM_REPORT).bytes, 8000, 16000);
	array_free(&numbers, MEM_REPORT);
	assert_int_equal(mem_usage(MEM_REPORT).bytes, 0);
	assert_in_range(mem_usage(MEM_REPORT).peak, 8000, 16000);
	assert_int_equal(mem_usage(MEM_LEAKS).peak, 0);
}

struct numbered_key {
	uint64_t key;
	size_t number;
};

static uint64_t key_of(const void *item)
{
	return ((const struct numbered_key *)item)->key;
}

static int by_key_then_number(const void *left, const void *right)
{
	const struct numbered_key *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return a->number < b->number ? -1 : 1;
}

static void sort_agrees_with_qsort_and_keeps_equal_keys_in_order(void **state)
{
	struct numbered_key ours[KEYS], theirs[KEYS];

	for (unsigned int bits = 0; bits <= 64; bits++) {
		uint64_t mask = bits ? UINT64_MAX >> (64 - bits) << (64 - bits) / 2 : 0;

		for (size_t i = 0; i < KEYS; i++)
			ours[i] = theirs[i] = (struct numbered_key){ hash_u64(i % 200) | ~mask, i };
		assert_int_equal(sort_by_key(ours, KEYS, sizeof(*ours), key_of, MEM_SYMBOLS), 0);
		qsort(theirs, KEYS, sizeof(*theirs), by_key_then_number);
		assert_memory_equal(ours, theirs, sizeof(ours));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_a_plain_array),
		cmocka_unit_test(intern_numbers_keys_in_order_of_first_sight),
		cmocka_unit_test_setup(keys_chosen_to_crowd_a_map_cost_no_more_than_others,
				       cap_resources),
		cmocka_unit_test(ordinary_keys_leave_the_order_of_a_map_repeatable),
		cmocka_unit_test_setup(keys_with_one_hash_are_interned_apart_and_quickly,
				       cap_resources),
		cmocka_unit_test(buffer_grows_for_long_text_and_refuses_absurd_sizes),
		cmocka_unit_test(sort_agrees_with_qsort_and_keeps_equal_keys_in_order),
		cmocka_unit_test(freed_memory_leaves_only_its_peak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

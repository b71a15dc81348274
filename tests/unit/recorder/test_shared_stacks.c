// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "resolve/shared_stacks.h"

#define STACK_TOP 0x7f0000123458
#define STACK_BYTES 65536
#define NR_RECORDS 50

union sample {
	struct jfrprof_cpu_sample_record record;
	uint8_t room[STACK_BYTES + 512];
};

/* Each has a depth and a leaf of its own, under the same outer frames. */
static void make_sample(union sample *sample, size_t number)
{
	struct jfrprof_stack *stack = (void *)(&sample->record + 1);
	struct jfrprof_pending *pending = (void *)stack->frames;

	stack->end = JFRPROF_STACK_NEEDS_TABLE;
	pending->nr_bytes = STACK_BYTES - 40 * number;
	pending->address = STACK_TOP - pending->nr_bytes;
	for (size_t i = 0; i < pending->nr_bytes; i++)
		pending->bytes[i] = i < 1500 ? number : (pending->address + i) % 251;
	sample->record.header.body = sizeof(sample->record);
	sample->record.header.size = pending->bytes + pending->nr_bytes - sample->room;
}

static void stacks_that_differ_near_the_leaf_are_kept_once_and_come_back_whole(void **state)
{
	static union sample samples[NR_RECORDS], rests[NR_RECORDS], restored;
	struct shared_stacks stacks = SHARED_STACKS_INIT;
	struct shared_part *parts[NR_RECORDS];

	for (size_t i = 0; i < NR_RECORDS; i++) {
		make_sample(&samples[i], i);
		parts[i] = shared_part_take(&stacks, &samples[i].record.header);
		assert_true(parts[i]->bytes + 2300 > samples[i].record.header.size);
		shared_part_leave_out(parts[i], &samples[i].record.header, &rests[i].record.header);
	}
	assert_in_range(stacks.bytes, STACK_BYTES, 4 * STACK_BYTES);
	for (size_t i = 0; i < NR_RECORDS; i++) {
		shared_part_put_back(parts[i], &rests[i].record.header, &restored.record.header);
		assert_memory_equal(&restored, &samples[i], samples[i].record.header.size);
		shared_part_free(&stacks, parts[i]);
	}
	assert_int_equal(mem_usage(MEM_PARKED).bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			stacks_that_differ_near_the_leaf_are_kept_once_and_come_back_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "resolve/shared_stacks.h"

#define STACK_TOP 0x7f0000123458
#define STACK_BYTES 65536
#define NR_RECORDS 50
#define NR_LINES 1000

union sample {
	struct jfrprof_cpu_sample_record record;
	uint8_t room[STACK_BYTES + NR_LINES * sizeof(struct jfrprof_code_line) + 512];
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

/* The first few lines are its own, though at the same addresses as the others'. */
static void add_code(union sample *sample, size_t number)
{
	struct jfrprof_stack *stack = (void *)(&sample->record + 1);
	struct jfrprof_pending *pending = (void *)stack->frames;
	struct jfrprof_code_copy *code = (void *)(pending->bytes + pending->nr_bytes);

	pending->flags |= JFRPROF_PENDING_HAS_CODE;
	code->nr_lines = NR_LINES - number;
	for (size_t i = 0; i < code->nr_lines; i++) {
		code->lines[i].address = (i + 1) * JFRPROF_CODE_LINE_SIZE;
		memset(code->lines[i].bytes, i < 10 ? number : i, JFRPROF_CODE_LINE_SIZE);
	}
	sample->record.header.size = (uint8_t *)(code->lines + code->nr_lines) - sample->room;
}

static void check_sharing(union sample samples[NR_RECORDS], size_t most_bytes)
{
	static union sample rests[NR_RECORDS], restored;
	struct shared_stacks stacks = SHARED_STACKS_INIT;
	struct shared_part *parts[NR_RECORDS];

	for (size_t i = 0; i < NR_RECORDS; i++) {
		parts[i] = shared_part_take(&stacks, &samples[i].record.header);
		assert_true(parts[i]->bytes + 2300 > samples[i].record.header.size);
		shared_part_leave_out(parts[i], &samples[i].record.header, &rests[i].record.header);
	}
	assert_in_range(stacks.bytes, STACK_BYTES, most_bytes);
	for (size_t i = 0; i < NR_RECORDS; i++) {
		shared_part_put_back(parts[i], &rests[i].record.header, &restored.record.header);
		assert_memory_equal(&restored, &samples[i], samples[i].record.header.size);
		shared_part_free(&stacks, parts[i]);
	}
	assert_int_equal(mem_usage(MEM_PARKED).bytes, 0);
}

static void stacks_that_differ_near_the_leaf_are_kept_once_and_come_back_whole(void **state)
{
	static union sample samples[NR_RECORDS];

	for (size_t i = 0; i < NR_RECORDS; i++)
		make_sample(&samples[i], i);
	check_sharing(samples, 4 * STACK_BYTES);
}

static void their_lines_of_code_are_kept_once_too(void **state)
{
	static union sample samples[NR_RECORDS];

	for (size_t i = 0; i < NR_RECORDS; i++) {
		make_sample(&samples[i], i);
		add_code(&samples[i], i);
	}
	check_sharing(samples, NR_RECORDS * sizeof(union sample) / 6);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			stacks_that_differ_near_the_leaf_are_kept_once_and_come_back_whole),
		cmocka_unit_test(their_lines_of_code_are_kept_once_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

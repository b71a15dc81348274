// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "source/stack_changes.h"

#define WORDS (JFRPROF_STACK_GROUP_BYTES / 8)

static uint64_t window[JFRPROF_STACK_WINDOW_BYTES / 8], whole[WHOLE_RECORD_BYTES / 8];

/* Two groups, on either side of the window's end. Returns their words, or NULL if refused. */
static const uint64_t *apply(const uint64_t *changes, size_t count)
{
	uint64_t bytes[64] = { 0 };
	struct jfrprof_record *record = (void *)bytes;
	struct jfrprof_stack *stack = (void *)((struct jfrprof_cpu_sample_record *)record + 1);
	struct jfrprof_pending *pending = (void *)stack->frames;
	uint64_t *next = (void *)pending->bytes;

	while (count--)
		*next++ = *changes++;
	*record = (struct jfrprof_record){ .type = JFRPROF_RECORD_CPU_SAMPLE,
					   .body = sizeof(struct jfrprof_cpu_sample_record),
					   .size = (next - bytes) * 8 };
	stack->end = JFRPROF_STACK_NEEDS_TABLE;
	pending->address = 7 * JFRPROF_STACK_WINDOW_BYTES - JFRPROF_STACK_GROUP_BYTES;
	pending->nr_bytes = 2 * JFRPROF_STACK_GROUP_BYTES;
	pending->flags = JFRPROF_PENDING_CHANGES_ONLY;
	assert_true(record_has_stack_changes(record));
	if (!stack_changes_apply(record, window, (void *)whole))
		return NULL;
	assert_true(record_is_valid((void *)whole));
	assert_false(record_has_stack_changes((void *)whole));
	return (const void *)raw_stack_pending(record_body((void *)whole))->bytes;
}

static void words_that_are_left_out_stay_as_they_were(void **state)
{
	const uint64_t *words;

	(void)state;
	assert_non_null(apply((uint64_t[]){ 5, 11, 22, 1ULL << 63, 33 }, 5));
	words = apply((uint64_t[]){ 4, 44, 0, 55 }, 4);
	assert_non_null(words);
	assert_memory_equal(words, ((uint64_t[]){ 11, 0, 44, 0 }), 32);
	assert_int_equal(words[2 * WORDS - 1], 33);
	/* What follows the changes follows the stack. */
	assert_int_equal(words[2 * WORDS], 55);
}

static void changes_that_end_early_are_refused(void **state)
{
	(void)state;
	assert_null(apply((uint64_t[]){ 0 }, 1));
	assert_null(apply((uint64_t[]){ 0, 3, 11 }, 3));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(words_that_are_left_out_stay_as_they_were),
		cmocka_unit_test(changes_that_end_early_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

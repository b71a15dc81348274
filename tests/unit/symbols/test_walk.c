// SPDX-License-Identifier: GPL-2.0-or-later
/* The frame step and the reader's walk, on hand-built stacks. */
#include "files.h"

#include <stdlib.h>

#include "base/macros.h"
#include "symbols/unwind/stack_walk.h"

#define STACK 0x7000
#define CODE 0x400000
#define JIT 0x900000
#define FILE_ID 2
#define NR_WORDS 32

/* Where each rule holds in the one file. */
enum {
	LEAF = 0x10,
	SAVES_BP = 0x20,
	BY_BP = 0x30,
	ENTRY = 0x40,
	SIGNAL = 0x50,
	CLONED = 0x60,
	GAP = 0x70
};

static const struct unwind_table table = {
	.nr_rows = 7,
	.nr_rules = 7,
	.starts = (uint32_t[]){ LEAF, SAVES_BP, BY_BP, ENTRY, SIGNAL, CLONED, GAP },
	.rule_of_row = (uint16_t[]){ 1, 2, 3, 4, 5, 6, 0 },
	.rules =
		(struct jfrprof_unwind_rule[]){
			{ .kind = JFRPROF_RULE_NONE },
			{ .kind = JFRPROF_RULE_SP, .offset = 8 },
			{ .kind = JFRPROF_RULE_SP, .offset = 16, .bp_slot = -8 },
			{ .kind = JFRPROF_RULE_REGISTER,
			  .base = JFRPROF_REG_BP,
			  .offset = 16,
			  .bp_slot = -8 },
			{ .kind = JFRPROF_RULE_END },
			{ .kind = JFRPROF_RULE_SIGNAL },
			{ .kind = JFRPROF_RULE_REGISTER,
			  .base = JFRPROF_REG_SP,
			  .offset = 8,
			  .flags = JFRPROF_RULE_ENDS_IN_NEW_THREAD },
		},
};

static const struct jfrprof_mapping mappings[] = {
	{ .start = CODE, .end = CODE + 0x1000, .file_id = FILE_ID },
	{ .start = JIT, .end = JIT + 0x1000, .file_id = JFRPROF_FILE_ANONYMOUS },
};

/* Set up anew for each case. */
static struct jfrprof_pending *pending;
static __u64 *words, frames[4];
static struct stack_walk walk;
static bool table_is_ready;

static bool find_table(void *context, uint32_t file_id, const struct unwind_table **found)
{
	assert_int_equal(file_id, FILE_ID);
	*found = &table;
	return table_is_ready;
}

static int set_up(void **state)
{
	pending = calloc(1, sizeof(*pending) + NR_WORDS * sizeof(*words));
	pending->address = STACK;
	pending->nr_bytes = NR_WORDS * sizeof(*words);
	pending->registers = (struct jfrprof_registers){
		.gpr[JFRPROF_REG_SP] = STACK,
		.ip = CODE + LEAF,
		.known = 0xffff,
		.flags = JFRPROF_REGS_EXACT_IP,
	};
	words = (__u64 *)pending->bytes;
	walk = (struct stack_walk){ mappings, ARRAY_SIZE(mappings), find_table, .frames = frames,
				    .max_frames = ARRAY_SIZE(frames) };
	table_is_ready = true;
	return 0;
}

static int tear_down(void **state)
{
	free(pending);
	return 0;
}

static uint64_t return_into(uint64_t offset)
{
	return CODE + offset + 1;
}

static void assert_walk(enum jfrprof_stack_end end, size_t nr_frames)
{
	assert_int_equal(stack_walk_finish(&walk, pending), end);
	assert_int_equal(walk.nr_frames, nr_frames);
}

static void a_saved_bp_serves_a_later_frame(void **state)
{
	pending->registers.ip = CODE + SAVES_BP;
	words[0] = STACK + 10 * 8;
	words[1] = return_into(BY_BP);
	words[11] = return_into(ENTRY);
	assert_walk(JFRPROF_STACK_COMPLETE, 3);
	assert_int_equal(frames[0], JFRPROF_FRAME(FILE_ID, SAVES_BP));
	assert_int_equal(frames[1], JFRPROF_FRAME(FILE_ID, BY_BP));
	assert_int_equal(frames[2], JFRPROF_FRAME(FILE_ID, ENTRY));
}

static void zeros_never_make_a_stack_complete(void **state)
{
	assert_walk(JFRPROF_STACK_BAD_ADDRESS, 1);
	pending->registers.ip = JIT;
	assert_walk(JFRPROF_STACK_NO_RULE, 1);
	pending->registers.ip = CODE + SIGNAL;
	assert_walk(JFRPROF_STACK_BAD_ADDRESS, 1);
}

static void a_return_address_outside_code_is_no_frame(void **state)
{
	words[0] = STACK;
	assert_walk(JFRPROF_STACK_BAD_ADDRESS, 1);
}

static void a_gap_is_not_guessed_at(void **state)
{
	pending->registers.ip = CODE + GAP;
	pending->registers.gpr[JFRPROF_REG_BP] = STACK;
	words[1] = return_into(ENTRY);
	assert_walk(JFRPROF_STACK_NO_RULE, 1);
}

static void generated_code_leads_back_to_the_tables(void **state)
{
	pending->registers.ip = JIT + 5;
	pending->registers.gpr[JFRPROF_REG_BP] = STACK + 4 * 8;
	words[5] = return_into(LEAF);
	words[6] = return_into(ENTRY);
	assert_walk(JFRPROF_STACK_COMPLETE, 3);
	assert_int_equal(frames[0], JFRPROF_FRAME_ANONYMOUS | (JIT + 5));
}

static void a_frame_pointer_that_points_at_itself_stops(void **state)
{
	pending->registers.ip = CODE + BY_BP;
	pending->registers.gpr[JFRPROF_REG_BP] = STACK;
	words[0] = STACK;
	words[1] = return_into(BY_BP);
	assert_walk(JFRPROF_STACK_NO_PROGRESS, 2);
}

static void an_unknown_register_is_not_used(void **state)
{
	pending->registers.ip = CODE + BY_BP;
	pending->registers.known = JFRPROF_REG_KNOWN(JFRPROF_REG_SP);
	assert_walk(JFRPROF_STACK_UNKNOWN_REGISTER, 1);
}

static void nothing_is_read_past_the_copy(void **state)
{
	pending->registers.gpr[JFRPROF_REG_SP] = STACK + NR_WORDS * 8 - 7;
	assert_walk(JFRPROF_STACK_UNREADABLE, 1);
	pending->registers.gpr[JFRPROF_REG_SP] = STACK - 1;
	assert_walk(JFRPROF_STACK_UNREADABLE, 1);
}

static void a_stack_that_just_fits_is_complete(void **state)
{
	words[0] = words[1] = words[2] = words[3] = return_into(LEAF);
	assert_walk(JFRPROF_STACK_DEPTH_LIMIT, 4);
	words[2] = return_into(ENTRY);
	assert_walk(JFRPROF_STACK_COMPLETE, 4);
}

static void a_missing_table_is_asked_for(void **state)
{
	table_is_ready = false;
	assert_walk(JFRPROF_STACK_NEEDS_TABLE, 1);
	assert_int_equal(walk.needed_file_id, FILE_ID);
}

static void leading_frames_can_be_left_out(void **state)
{
	pending->skip_below = STACK + 8;
	words[0] = return_into(ENTRY);
	assert_walk(JFRPROF_STACK_COMPLETE, 1);
	assert_int_equal(frames[0], JFRPROF_FRAME(FILE_ID, ENTRY));
}

static void a_32_bit_task_gets_its_leaf(void **state)
{
	pending->flags = JFRPROF_PENDING_LEAF_ONLY;
	table_is_ready = false;
	assert_walk(JFRPROF_STACK_32_BIT, 1);
}

static void a_new_thread_does_not_take_its_arguments_for_a_caller(void **state)
{
	pending->registers.ip = CODE + CLONED;
	words[0] = return_into(ENTRY);
	assert_walk(JFRPROF_STACK_COMPLETE, 1);
	pending->registers.gpr[0] = 1234;
	assert_walk(JFRPROF_STACK_COMPLETE, 2);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_saved_bp_serves_a_later_frame),
		CASE(zeros_never_make_a_stack_complete),
		CASE(a_return_address_outside_code_is_no_frame),
		CASE(a_gap_is_not_guessed_at),
		CASE(generated_code_leads_back_to_the_tables),
		CASE(a_frame_pointer_that_points_at_itself_stops),
		CASE(an_unknown_register_is_not_used),
		CASE(nothing_is_read_past_the_copy),
		CASE(a_stack_that_just_fits_is_complete),
		CASE(a_missing_table_is_asked_for),
		CASE(leading_frames_can_be_left_out),
		CASE(a_32_bit_task_gets_its_leaf),
		CASE(a_new_thread_does_not_take_its_arguments_for_a_caller),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

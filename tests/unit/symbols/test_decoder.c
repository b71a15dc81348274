// SPDX-License-Identifier: GPL-2.0-or-later
/* The decoder that the module uses, held against Zydis and against the CFI of real files. */
#include "files.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "symbols/x86_64/instruction.h"
#include "uapi/x86_64/code_follower.h"

static enum jfrprof_code_kind kind_at(void *context, __u64 address)
{
	const struct image *image = context;

	return address < image->size ? JFRPROF_CODE_OF_FILE : JFRPROF_CODE_NONE;
}

static int read_line(void *context, struct jfrprof_code_line *line)
{
	const struct image *image = context;

	if (line->address > image->size - sizeof(line->bytes))
		return -1;
	memcpy(line->bytes, image->data + line->address, sizeof(line->bytes));
	return 0;
}

struct sweep {
	struct image image;
	struct unwind_table *table;
	struct jfrprof_code_reader code;
	size_t right, wrong, undecided;
};

typedef void judge_fn(struct sweep *sweep, size_t at, const struct instruction *instruction);

static void count(struct sweep *sweep, size_t at, bool is_right)
{
	if (is_right)
		sweep->right++;
	else if (sweep->wrong++ < 20)
		print_message("wrong at %#zx\n", at);
}

/* Offsets stand for addresses. Only code with CFI is judged, since data can lie between. */
static struct sweep sweep_file(const char *path, judge_fn *judge)
{
	struct sweep sweep = { .image = image_read(path) };
	const Elf64_Shdr *text = image_section(sweep.image, ".text");
	struct instruction instruction;

	sweep.table = image_table(sweep.image);
	sweep.code = (struct jfrprof_code_reader){ kind_at, read_line, .context = &sweep.image };
	for (size_t at = text->sh_offset; at < text->sh_offset + text->sh_size;
	     at += instruction.length) {
		if (!instruction_decode(sweep.image.data + at, sweep.image.size - at, &instruction))
			instruction.length = 1;
		else if (instruction.kind != INSTRUCTION_TRAP &&
			 unwind_table_rule(sweep.table, at)->kind)
			judge(&sweep, at, &instruction);
	}
	print_message("%s: %zu right, %zu wrong, %zu undecided\n", path, sweep.right, sweep.wrong,
		      sweep.undecided);
	unwind_table_free(sweep.table);
	free(sweep.image.data);
	return sweep;
}

static void judge_length(struct sweep *sweep, size_t at, const struct instruction *instruction)
{
	struct jfrprof_instruction ours;
	__u64 target;

	count(sweep, at,
	      jfrprof_decode(&sweep->code, at, &ours) && ours.next == at + instruction->length &&
		      (instruction->kind != INSTRUCTION_CALL ||
		       jfrprof_call_before(&sweep->code, ours.next, &target) >=
			       JFRPROF_CALL_DIRECT));
}

static void lengths_and_calls_are_those_of_zydis(void **state)
{
	const char *paths[] = { LIBRARY("libc.so.6"), LIBRARY("libm.so.6") };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct sweep sweep = sweep_file(paths[i], judge_length);

		assert_true(sweep.right > 50000);
		assert_int_equal(sweep.wrong, 0);
	}
}

static void judge_follower(struct sweep *sweep, size_t at, const struct instruction *instruction)
{
	const struct jfrprof_unwind_rule *truth = unwind_table_rule(sweep->table, at);
	const struct jfrprof_registers regs = { .ip = at, .flags = JFRPROF_REGS_EXACT_IP };
	struct jfrprof_path path;

	/* Some of the instructions will do. */
	if (at % 16 != 1 || truth->kind != JFRPROF_RULE_SP ||
	    instruction->kind == INSTRUCTION_PADDING)
		return;
	sweep->code.effort_left = INT32_MAX;
	if (jfrprof_follow(&sweep->code, &regs, false, JFRPROF_FOLLOW_FAR, &path) !=
	    JFRPROF_FOUND_RETURN)
		sweep->undecided++;
	else
		count(sweep, at,
		      path.sp + 8 == truth->offset &&
			      (path.bp_loaded_from < 0 ||
			       path.bp_loaded_from == path.sp + truth->bp_slot));
}

static void following_the_code_finds_what_the_cfi_says(void **state)
{
	struct sweep sweep = sweep_file(LIBRARY("libsqlite3.so.0"), judge_follower);

	assert_true(sweep.right > 4 * sweep.undecided);
	assert_int_equal(sweep.wrong, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_and_calls_are_those_of_zydis),
		cmocka_unit_test(following_the_code_finds_what_the_cfi_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

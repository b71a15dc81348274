// SPDX-License-Identifier: GPL-2.0-or-later
/* Hides a real file's CFI, and holds the rules found by reading its code against what was hidden. */
#include "files.h"

#include <stdlib.h>

#include "symbols/x86_64/instruction_cache.h"

static bool is_by_bp(const struct jfrprof_unwind_rule *rule)
{
	return rule->kind == JFRPROF_RULE_REGISTER && rule->base == JFRPROF_REG_BP;
}

/* A slot that has been popped stays in the CFI; one that is not yet in the CFI does no harm. */
static bool slot_agrees(const struct jfrprof_unwind_rule *found, int slot, int true_slot, int reg)
{
	return !slot || !true_slot || slot == true_slot || (found->lost & JFRPROF_REG_KNOWN(reg));
}

static bool agrees(const struct jfrprof_unwind_rule *found, const struct jfrprof_unwind_rule *truth)
{
	if (!slot_agrees(found, found->bp_slot, truth->bp_slot, JFRPROF_REG_BP) ||
	    !slot_agrees(found, found->bx_slot, truth->bx_slot, JFRPROF_REG_BX))
		return false;
	if (found->kind == JFRPROF_RULE_LOADED || truth->kind == JFRPROF_RULE_LOADED)
		return found->kind == truth->kind && found->base == truth->base &&
		       found->offset == truth->offset;
	/* Either may move to bp an instruction before the other. */
	if (is_by_bp(found) != is_by_bp(truth))
		return found->offset == 16 && found->bp_slot == -8 && truth->bp_slot == -8;
	return found->offset == truth->offset;
}

static void compare_file(const char *path)
{
	struct image image = image_read(path);
	const Elf64_Shdr *text = image_section(image, ".text");
	struct unwind_table *truths = image_table(image), *table;
	size_t right = 0, wrong = 0, missing = 0;
	struct instruction_cache *cache = instruction_cache_create(text->sh_size);
	struct instruction instruction;

	image_section(image, ".eh_frame")->sh_size = 0;
	image_segment(image, PT_GNU_EH_FRAME)->p_type = PT_NULL;
	table = image_table(image);
	for (size_t at = text->sh_offset; at < text->sh_offset + text->sh_size;) {
		const struct jfrprof_unwind_rule *truth = unwind_table_rule(truths, at);
		const struct jfrprof_unwind_rule *found = unwind_table_rule(table, at);

		if (!instruction_cache_find(cache, image.data + at, image.size - at,
					    &instruction) &&
		    !instruction_cache_add(cache, image.data + at, image.size - at, &instruction))
			instruction =
				(struct instruction){ .kind = INSTRUCTION_PADDING, .length = 1 };
		if (instruction.kind != INSTRUCTION_PADDING &&
		    (truth->kind == JFRPROF_RULE_SP || is_by_bp(truth) ||
		     (truth->flags & JFRPROF_RULE_SAVED_FROM_BP &&
		      truth->kind == JFRPROF_RULE_LOADED))) {
			if (found->kind == JFRPROF_RULE_NONE)
				missing++;
			else if (agrees(found, truth))
				right++;
			else if (wrong++ < 20)
				print_message("%#zx: offset %d, not %d\n", at, found->offset,
					      truth->offset);
		}
		at += instruction.length;
	}
	print_message("%s: %zu instructions right, %zu wrong, %zu without a rule\n", path, right,
		      wrong, missing);
	assert_true(right > 10 * missing);
	assert_int_equal(wrong, 0);
	instruction_cache_free(cache);
	unwind_table_free(table);
	unwind_table_free(truths);
	free(image.data);
}

static void libc_is_read_rightly(void **state)
{
	compare_file(LIBRARY("libc.so.6"));
}

static void sqlite_is_read_rightly(void **state)
{
	compare_file(LIBRARY("libsqlite3.so.0"));
}

/* It keeps frame pointers, and is several times as large as what is read at a time. */
static void the_jvm_is_read_rightly(void **state)
{
	compare_file("/usr/lib/jvm/java-17-openjdk-amd64/lib/server/libjvm.so");
}

/* Much of it is moved out of line, where one function's last call is followed by another's code. */
static void python_is_read_rightly(void **state)
{
	compare_file("/usr/bin/python3.11");
}

/* The same with exception handlers, which end in calls that only their names show to be final. */
static void the_cpp_library_is_read_rightly(void **state)
{
	compare_file(LIBRARY("libstdc++.so.6"));
}

/* Thousands of switches and failed assertions, whose frames are often of one height. */
static void the_cpp_compiler_is_read_rightly(void **state)
{
	compare_file("/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus");
}

/* Some of its functions keep sp in bp while they push arguments, with no frame pointer. */
static void git_is_read_rightly(void **state)
{
	compare_file("/usr/bin/git");
}

/* From every byte, so that there are far odder instructions than a compiler writes. */
static void the_cache_says_what_the_decoder_says(void **state)
{
	struct image image = image_read(LIBRARY("libc.so.6"));
	const Elf64_Shdr *text = image_section(image, ".text");
	struct instruction_cache *cache = instruction_cache_create(text->sh_size);
	size_t found = 0;

	for (size_t at = text->sh_offset; at < text->sh_offset + text->sh_size; at++) {
		struct instruction cached, decoded;
		const uint8_t *code = image.data + at;

		if (!instruction_cache_find(cache, code, image.size - at, &cached)) {
			instruction_cache_add(cache, code, image.size - at, &cached);
			continue;
		}
		found++;
		assert_true(instruction_decode(code, image.size - at, &decoded));
		assert_true(cached.kind == decoded.kind && cached.length == decoded.length &&
			    cached.reg == decoded.reg &&
			    cached.is_relative == decoded.is_relative &&
			    cached.written == decoded.written && cached.amount == decoded.amount);
	}
	assert_true(found > text->sh_size / 2);
	instruction_cache_free(cache);
	free(image.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_is_read_rightly),
		cmocka_unit_test(sqlite_is_read_rightly),
		cmocka_unit_test(the_jvm_is_read_rightly),
		cmocka_unit_test(python_is_read_rightly),
		cmocka_unit_test(the_cpp_library_is_read_rightly),
		cmocka_unit_test(the_cpp_compiler_is_read_rightly),
		cmocka_unit_test(git_is_read_rightly),
		cmocka_unit_test(the_cache_says_what_the_decoder_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

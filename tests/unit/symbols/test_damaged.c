// SPDX-License-Identifier: GPL-2.0-or-later
/* A damaged file loses what was damaged, and nothing else happens. */
#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"

#define SUBJECT LIBRARY("libz.so.1")

static uint64_t offset_of(struct image image, const char *wanted)
{
	const Elf64_Shdr *text = image_section(image, ".text");
	struct symbol_table *symbols = image_symbols(image);
	uint64_t offset = text->sh_offset;
	struct symbol symbol;

	do
		symbol_table_name(symbols, offset, "z", &symbol);
	while (strcmp(symbol.name, wanted) != 0 && (offset += 16) < image.size);
	assert_true(offset < image.size);
	symbol_table_free(symbols);
	return offset;
}

static void assert_name(struct image image, uint64_t offset, const char *expected)
{
	struct symbol_table *symbols = image_symbols(image);
	struct symbol symbol;

	symbol_table_name(symbols, offset, "z", &symbol);
	assert_string_equal(symbol.name, expected);
	symbol_table_free(symbols);
}

static void assert_same_rules(const struct unwind_table *expected, struct image image,
			      struct code_range range)
{
	struct unwind_table *table = image_table(image);

	for (uint32_t offset = range.start; offset < range.end; offset++)
		assert_memory_equal(unwind_table_rule(table, offset),
				    unwind_table_rule(expected, offset), sizeof(*table->rules));
	unwind_table_free(table);
}

static void a_scrambled_or_missing_header_table_changes_nothing(void **state)
{
	struct image image = image_read(SUBJECT);
	const Elf64_Shdr *header = image_section(image, ".eh_frame_hdr");
	struct unwind_table *whole = image_table(image);

	memset(image.data + header->sh_offset, 0xa5, header->sh_size);
	assert_same_rules(whole, image, (struct code_range){ 0, image.size });
	image_segment(image, PT_GNU_EH_FRAME)->p_type = PT_NULL;
	assert_same_rules(whole, image, (struct code_range){ 0, image.size });
	unwind_table_free(whole);
	free(image.data);
}

static void rules_and_exported_names_need_no_section_headers(void **state)
{
	struct image image = image_read(SUBJECT);
	uint32_t deflate = offset_of(image, "deflate");
	struct unwind_table *whole = image_table(image);

	image.size = ((const Elf64_Ehdr *)image.data)->e_shoff + 1;
	assert_same_rules(whole, image, (struct code_range){ deflate, deflate + 1000 });
	assert_name(image, deflate + 100, "deflate");
	unwind_table_free(whole);
	free(image.data);
}

static void a_damaged_symbol_table_costs_only_names(void **state)
{
	struct image image = image_read(SUBJECT);
	uint32_t deflate = offset_of(image, "deflate");
	struct unwind_table *whole = image_table(image);
	char by_start[32];

	image_section(image, ".dynstr")->sh_offset = UINT64_MAX - 3;
	snprintf(by_start, sizeof(by_start), "z+%#x", deflate);
	assert_name(image, deflate + 100, by_start);
	assert_same_rules(whole, image, (struct code_range){ 0, image.size });
	unwind_table_free(whole);
	free(image.data);
}

static void use_whatever_is_left(struct image image)
{
	unwind_table_free(image_table(image));
	symbol_table_free(image_symbols(image));
}

static void random_damage_gives_a_valid_table(void **state)
{
	struct image image = image_read(SUBJECT);
	const Elf64_Shdr *frames = image_section(image, ".eh_frame");
	const uint64_t regions[][2] = {
		{ 0, 4096 },
		{ frames->sh_offset, frames->sh_size },
		{ image.size - 2048, 2048 },
	};
	struct image copy = { malloc(image.size), image.size };
	uint64_t seed = 1;

	for (int round = 0; round < 150; round++) {
		const uint64_t *region = regions[round % 3];

		memcpy(copy.data, image.data, image.size);
		for (int i = 0; i < 8; i++, seed++)
			copy.data[region[0] + hash_u64(seed) % region[1]] = hash_u64(~seed);
		use_whatever_is_left(copy);
	}
	assert_int_equal(mem_usage_total().bytes, 0);
	free(copy.data);
	free(image.data);
}

static void a_file_may_shrink_after_it_is_opened(void **state)
{
	struct image image = image_read(SUBJECT);
	int fd = memfd_create("shrinking", 0);
	struct unwind_table *table;
	struct elf_file *file;

	assert_int_equal(write(fd, image.data, image.size), image.size);
	assert_int_equal(elf_file_open(fd, &file), 0);
	assert_int_equal(ftruncate(fd, 100), 0);
	assert_int_equal(unwind_table_compile(file, NULL, &table), 0);
	assert_int_equal(table->nr_rows, 1);
	assert_int_equal(unwind_table_rule(table, 0x4000)->kind, JFRPROF_RULE_NONE);
	unwind_table_free(table);
	elf_file_close(file);
	close(fd);
	free(image.data);
}

static void a_section_past_the_limit_is_not_read(void **state)
{
	struct image image = image_read(SUBJECT);
	int fd = memfd_create("sparse", 0);
	struct symbol_table *symbols;
	struct elf_file *file;

	image_section(image, ".dynsym")->sh_size = ELF_MAX_SECTION_BYTES + 1;
	assert_int_equal(write(fd, image.data, image.size), image.size);
	assert_int_equal(ftruncate(fd, 1LL << 40), 0);
	assert_int_equal(elf_file_open(fd, &file), 0);
	assert_int_equal(symbol_table_load(file, NULL, &symbols), 0);
	assert_in_range(mem_usage_total().peak, 0, 4 << 20);
	symbol_table_free(symbols);
	elf_file_close(file);
	close(fd);
	free(image.data);
}

static void a_file_that_is_not_elf_is_walked_by_frame_pointer(void **state)
{
	struct unwind_table *table = image_table((struct image){ (uint8_t[]){ 0x55, 0xc3 }, 2 });

	assert_int_equal(unwind_table_rule(table, 1)->kind, JFRPROF_RULE_GENERATED);
	unwind_table_free(table);
}

static void a_pipe_is_refused(void **state)
{
	struct elf_file *file;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(elf_file_open(ends[0], &file), -EINVAL);
	close(ends[0]);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_scrambled_or_missing_header_table_changes_nothing),
		cmocka_unit_test(rules_and_exported_names_need_no_section_headers),
		cmocka_unit_test(a_damaged_symbol_table_costs_only_names),
		cmocka_unit_test(random_damage_gives_a_valid_table),
		cmocka_unit_test(a_file_may_shrink_after_it_is_opened),
		cmocka_unit_test(a_section_past_the_limit_is_not_read),
		cmocka_unit_test(a_file_that_is_not_elf_is_walked_by_frame_pointer),
		cmocka_unit_test(a_pipe_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

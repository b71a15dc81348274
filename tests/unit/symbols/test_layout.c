// SPDX-License-Identifier: GPL-2.0-or-later
/* A real library's code, moved out of its file or packed into another. */
#include "files.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/layout/joined_tables.h"

#define PAGE 4096
#define MOVED_BYTES (16 * PAGE)
#define PACKED_AT (3 * PAGE)

/* Set up anew for each case. */
static struct image library;
static struct elf_file *file;
static struct code_layout layout;
static uint64_t text_page;

static int set_up(void **state)
{
	library = image_read(LIBRARY("libz.so.1"));
	text_page = image_section(library, ".text")->sh_offset / PAGE * PAGE;
	return elf_file_open_memory(library.data, library.size, &file);
}

static int tear_down(void **state)
{
	elf_file_close(file);
	free(library.data);
	return 0;
}

static struct jfrprof_moved_text move_text(void)
{
	struct jfrprof_moved_text moved = { .bytes = MOVED_BYTES,
					    .distance = MOVED_BYTES,
					    .next_offset = text_page + MOVED_BYTES };

	for (size_t i = 0; i < JFRPROF_MOVED_TEXT_SAMPLES; i++)
		memcpy(&moved.samples[i],
		       library.data + text_page + MOVED_BYTES / JFRPROF_MOVED_TEXT_SAMPLES * i, 8);
	return moved;
}

/* The text that starts at @start in the layout has the library's own rules and names. */
static void assert_like_library(uint64_t start)
{
	struct unwind_table *table, *true_table = image_table(library);
	struct symbol_table *symbols, *true_symbols = image_symbols(library);
	struct symbol symbol, true_symbol;

	assert_int_equal(joined_table_compile(file, &layout, NULL, &table), 0);
	assert_int_equal(joined_symbols_load(file, &layout, NULL, &symbols), 0);
	for (uint64_t at = 0; at < MOVED_BYTES; at += 7) {
		assert_memory_equal(unwind_table_rule(table, start + at),
				    unwind_table_rule(true_table, text_page + at),
				    sizeof(struct jfrprof_unwind_rule));
		symbol_table_name(symbols, start + at, "z", &symbol);
		symbol_table_name(true_symbols, text_page + at, "z", &true_symbol);
		assert_string_equal(symbol.name, true_symbol.name);
	}
	unwind_table_free(table);
	unwind_table_free(true_table);
	symbol_table_free(symbols);
	symbol_table_free(true_symbols);
}

static void moved_text_has_the_rules_and_names_of_its_file(void **state)
{
	struct jfrprof_moved_text moved = move_text();

	moved.samples[3] = 0;
	code_layout_find(file, &moved, &layout);
	assert_like_library(0);
}

static void other_code_in_its_place_is_generated(void **state)
{
	struct jfrprof_moved_text moved = move_text();

	moved.samples[9] ^= 1;
	code_layout_find(file, &moved, &layout);
	assert_int_equal(layout.count, 0);
	memset(moved.samples, 0, sizeof(moved.samples));
	code_layout_find(file, &moved, &layout);
	assert_int_equal(layout.count, 0);
}

static void a_packed_library_has_its_rules_and_names(void **state)
{
	uint8_t *pack = calloc(1, PACKED_AT + library.size);

	memcpy(pack + PACKED_AT, library.data, library.size);
	elf_file_close(file);
	assert_int_equal(elf_file_open_memory(pack, PACKED_AT + library.size, &file), 0);
	code_layout_find(file, &(struct jfrprof_moved_text){ 0 }, &layout);
	assert_like_library(PACKED_AT + text_page);
	free(pack);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(moved_text_has_the_rules_and_names_of_its_file),
		CASE(other_code_in_its_place_is_generated),
		CASE(a_packed_library_has_its_rules_and_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

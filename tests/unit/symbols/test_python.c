// SPDX-License-Identifier: GPL-2.0-or-later
#include "files.h"

#include <fcntl.h>
#include <unistd.h>

#include "symbols/python/built_ins.h"
#include "symbols/python/code_object.h"
#include "symbols/python/interpreter.h"

#define PYTHON "/usr/bin/python3"

static void count_sorted(void *count, uint64_t address, const char *name)
{
	*(int *)count += !strcmp(name, "sorted");
}

static void the_stock_interpreter_is_recognised(void **state)
{
	int fd = open(PYTHON, O_RDONLY), count = 0;
	struct elf_file *file;

	assert_int_equal(elf_file_open(fd, &file), 0);
	assert_true(python_interpreter_find(file, PYTHON).has_layout);
	python_for_each_built_in(file, count_sorted, &count);
	assert_int_equal(count, 1);
	elf_file_close(file);
	close(fd);
}

static void strings_of_each_width_become_utf8(void **state)
{
	char text[16];

	assert_true(python_string_decode((const uint8_t *)"\xf6", 1, 1, text));
	assert_string_equal(text, "\xc3\xb6");
	assert_true(python_string_decode((const uint8_t *)"\x27\x59", 2, 2, text));
	assert_string_equal(text, "\xe5\xa4\xa7");
	assert_true(python_string_decode((const uint8_t *)"\x00\xf6\x01\x00", 4, 4, text));
	assert_string_equal(text, "\xf0\x9f\x98\x80");
	assert_false(python_string_decode((const uint8_t *)"a\0b", 3, 1, text));
	assert_false(python_string_decode((const uint8_t *)"abc", 3, 3, text));
}

static void a_cut_line_table_gives_no_line(void **state)
{
	/* Two instructions a line further on, one without a line, and an entry that is cut. */
	static const uint8_t table[] = { 0xd9, 0, 1, 0xf8, 0xe8, 0x42 };

	assert_int_equal(python_line_of(table, sizeof(table), 10, 1), 11);
	assert_int_equal(python_line_of(table, sizeof(table), 10, 2), 0);
	assert_int_equal(python_line_of(table, sizeof(table), 10, 4), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_stock_interpreter_is_recognised),
		cmocka_unit_test(strings_of_each_width_become_utf8),
		cmocka_unit_test(a_cut_line_table_gives_no_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/clock.h"
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/names/perf_map.h"
#include "symbols/names/symbol_list.h"
#include "tests/unit/caps.h"

#define MAP "tmp/perf-7.map"

/* A directory that stands for the target's root. */
static char root_path[32];
static int root;

static int make_root(void **state)
{
	strcpy(root_path, "/tmp/jfrprof-root-XXXXXX");
	root = open(mkdtemp(root_path), O_PATH | O_DIRECTORY);
	return mkdirat(root, "tmp", 0700);
}

static int remove_root(void **state)
{
	unlinkat(root, MAP, 0);
	unlinkat(root, "real", 0);
	unlinkat(root, "tmp", AT_REMOVEDIR);
	close(root);
	return rmdir(root_path);
}

static void append(const char *path, const char *text)
{
	int fd = openat(root, path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static int load(uid_t owner, struct perf_map_version *version)
{
	struct symbol_table *table = NULL;
	int err = perf_map_load(root, &(struct perf_map_author){ 7, owner, 0 }, version, &table);

	symbol_table_free(table);
	return err;
}

static void assert_name_in(const struct symbol_table *table, uint64_t address, const char *expected)
{
	struct symbol symbol;

	symbol_table_name(table, address, "jit", &symbol);
	assert_string_equal(symbol.name, expected);
	assert_int_equal(symbol.language, SYMBOL_JIT);
}

static void assert_names(const char *text, uint64_t address, const char *expected)
{
	struct symbol_table *table;

	assert_int_equal(perf_map_parse(text, strlen(text), &table), 0);
	assert_name_in(table, address, expected);
	symbol_table_free(table);
}

static void a_name_holds_within_its_range_only(void **state)
{
	assert_names("1000 10 LazyCompile:*f a.js:1\n", 0x100f, "LazyCompile:*f a.js:1");
	assert_names("1000 10 f\n", 0x1010, "jit+0x1010");
	assert_names("1000 10 f\n", 0xfff, "jit+0xfff");
}

static void ordinary_spellings_are_read(void **state)
{
	assert_names("  0x00000000000010A0\t0X10   f \r\n", 0x10a0, "f");
}

static void bad_and_unfinished_lines_are_skipped(void **state)
{
	assert_names("junk\n10000000000001000 10 wide\n1000 10\n2000 10 f\n", 0x1000, "jit+0x1000");
	assert_names("junk\n2000 10 f\n", 0x2000, "f");
	assert_names("1000 10 half_writ", 0x1000, "jit+0x1000");
}

static void newer_code_replaces_what_it_overlaps(void **state)
{
	assert_names("1000 100 old\n1000 10 new\n", 0x1000, "new");
	assert_names("1010 10 old\n1000 100 new\n", 0x1010, "new");
	assert_names("1000 100 old\n1010 10 new\n", 0x1000, "jit+0x1000");
}

static void a_map_is_read_again_only_when_it_has_changed(void **state)
{
	struct perf_map_version version = { 0 };

	assert_int_equal(load(getuid(), &version), -ENOENT);
	append(MAP, "1000 10 f\n");
	assert_int_equal(load(getuid(), &version), 0);
	assert_int_equal(load(getuid(), &version), -EALREADY);
	append(MAP, "2000 10 g\n");
	assert_int_equal(load(getuid(), &version), 0);
}

static void another_users_map_is_refused(void **state)
{
	append(MAP, "1000 10 f\n");
	if (!getuid())
		assert_int_equal(fchownat(root, MAP, 4321, -1, 0), 0);
	assert_int_equal(load(getuid() + 1, &(struct perf_map_version){ 0 }), -EPERM);
}

static void a_map_from_before_its_process_is_refused_until_it_is_written_again(void **state)
{
	struct perf_map_author author = { 7, getuid(), clock_ns(CLOCK_REALTIME) };
	const struct timespec earlier = { .tv_sec = time(NULL) - 5 };
	struct perf_map_version version = { 0 };
	struct symbol_table *table;

	append(MAP, "1000 10 f\n");
	assert_int_equal(utimensat(root, MAP, (struct timespec[]){ earlier, earlier }, 0), 0);
	assert_int_equal(perf_map_load(root, &author, &version, &table), -ESTALE);
	append(MAP, "2000 10 g\n");
	assert_int_equal(perf_map_load(root, &author, &version, &table), 0);
	symbol_table_free(table);
}

static void lines_across_the_blocks_of_a_long_map_are_all_read(void **state)
{
	struct buffer text = BUFFER_INIT(MEM_SYMBOLS);
	struct symbol_table *table;
	char name[32];

	for (unsigned int i = 1; i <= 20000; i++)
		buffer_printf(&text, "%x 10 f%u\n", i * 16, i);
	append(MAP, (char *)text.data);
	assert_int_equal(perf_map_load(root, &(struct perf_map_author){ 7, getuid(), 0 },
				       &(struct perf_map_version){ 0 }, &table),
			 0);
	for (unsigned int i = 1; i <= 20000; i++) {
		snprintf(name, sizeof(name), "f%u", i);
		assert_name_in(table, i * 16, name);
	}
	symbol_table_free(table);
	buffer_free(&text);
}

static void a_fifo_is_not_waited_for(void **state)
{
	assert_int_equal(mkfifoat(root, MAP, 0600), 0);
	assert_int_equal(load(getuid(), &(struct perf_map_version){ 0 }), -EINVAL);
}

static void a_link_is_followed_within_the_root_only(void **state)
{
	char outside[64];

	append("real", "1000 10 f\n");
	snprintf(outside, sizeof(outside), "%s/real", root_path);
	assert_int_equal(symlinkat(outside, root, MAP), 0);
	assert_int_equal(load(getuid(), &(struct perf_map_version){ 0 }), -ENOENT);
	assert_int_equal(unlinkat(root, MAP, 0), 0);
	assert_int_equal(symlinkat("/real", root, MAP), 0);
	assert_int_equal(load(getuid(), &(struct perf_map_version){ 0 }), 0);
}

static void assert_first_name_at_size(off_t size, const char *expected)
{
	const char last[] = "\n2000 10 newest\n";
	int fd = openat(root, MAP, O_WRONLY);
	struct symbol_table *table;

	assert_int_equal(ftruncate(fd, size - strlen(last)), 0);
	close(fd);
	append(MAP, last);
	assert_int_equal(perf_map_load(root, &(struct perf_map_author){ 7, getuid(), 0 },
				       &(struct perf_map_version){ 0 }, &table),
			 0);
	assert_name_in(table, 0x1000, expected);
	assert_name_in(table, 0x2000, "newest");
	symbol_table_free(table);
}

/* Without its first digit the first line would be just as valid: a line that is cut is not read. */
static void of_a_map_past_the_limit_only_the_end_is_read(void **state)
{
	assert_int_equal(cap_resources(state), 0);
	append(MAP, "01000 10 oldest\n");
	assert_first_name_at_size(PERF_MAP_MAX_BYTES, "oldest");
	assert_first_name_at_size(PERF_MAP_MAX_BYTES + 1, "jit+0x1000");
	assert_first_name_at_size(1LL << 36, "jit+0x1000");
}

static void lines_past_the_limit_are_not_kept(void **state)
{
	struct buffer text = BUFFER_INIT(MEM_SYMBOLS);
	struct symbol_table *table;

	for (size_t i = 1; i < SYMBOL_MAX_FUNCTIONS; i++)
		buffer_append(&text, "1 1 f\n", 6);
	buffer_printf(&text, "2 1 last\n3 1 past\n");
	assert_int_equal(perf_map_parse((char *)text.data, text.size, &table), 0);
	assert_name_in(table, 2, "last");
	assert_name_in(table, 3, "jit+0x3");
	symbol_table_free(table);
	buffer_free(&text);
}

#define IN_ROOT(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_holds_within_its_range_only),
		cmocka_unit_test(ordinary_spellings_are_read),
		cmocka_unit_test(bad_and_unfinished_lines_are_skipped),
		cmocka_unit_test(newer_code_replaces_what_it_overlaps),
		IN_ROOT(a_map_is_read_again_only_when_it_has_changed),
		IN_ROOT(another_users_map_is_refused),
		IN_ROOT(a_map_from_before_its_process_is_refused_until_it_is_written_again),
		IN_ROOT(lines_across_the_blocks_of_a_long_map_are_all_read),
		IN_ROOT(a_fifo_is_not_waited_for),
		IN_ROOT(a_link_is_followed_within_the_root_only),
		IN_ROOT(of_a_map_past_the_limit_only_the_end_is_read),
		cmocka_unit_test_setup(lines_past_the_limit_are_not_kept, cap_resources),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

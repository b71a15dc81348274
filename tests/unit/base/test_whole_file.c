// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/whole_file.h"

#include <cmocka.h>

static void a_new_file_replaces_a_planted_pipe_without_waiting(void **state)
{
	char directory[] = "/tmp/jfrprof-test-XXXXXX", path[PATH_MAX];
	struct whole_file file;
	struct stat status;

	assert_non_null(mkdtemp(directory));
	snprintf(path, sizeof(path), "%s/dump.jfr", directory);
	assert_int_equal(mkfifo(path, 0600), 0);
	alarm(60);
	assert_int_equal(whole_file_create(&file, path, 0600), 0);
	assert_int_equal(whole_file_commit(&file), 0);
	assert_int_equal(stat(path, &status), 0);
	assert_true(S_ISREG(status.st_mode));
	assert_int_equal(unlink(path) | rmdir(directory), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_file_replaces_a_planted_pipe_without_waiting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

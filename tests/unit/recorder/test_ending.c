// SPDX-License-Identifier: GPL-2.0-or-later
/* What the file says of records that wait for a table, while recording and at the end. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "jfr/read/parser.h"
#include "tests/synthetic/synthetic.h"

#include <cmocka.h>

#define FILE_ID 2
#define CODE 0x10000
#define WAITING 7

static struct synthetic session;
static int fd;
static uint64_t began_ns;
static int64_t backlog;

static int set_up(void **state)
{
	static char path[32];

	fd = memfd_create("recording", 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	session = (struct synthetic){ .nr_cpus = 1,
				      .ring_bytes = 1 << 20,
				      .output_path = path,
				      .file_path = "/bin/true",
				      .claims_hang = true };
	jfr_settings_init(&session.options.settings, JFR_PRESET_DEFAULT);
	return 0;
}

static int note_backlog(void *unused, const struct jfr_item *event)
{
	backlog = jfr_item_integer(event, "records");
	return 0;
}

static struct jfr_parsed_chunk read_file(void)
{
	static const struct jfr_subscription subscription = { "jfrprof.Backlog", note_backlog };
	struct jfr_parser *parser = jfr_parser_new(fd, lseek(fd, 0, SEEK_END));
	struct jfr_parsed_chunk chunk;

	assert_int_equal(jfr_parser_next_chunk(parser, &chunk), 1);
	assert_int_equal(jfr_parser_walk(parser, &subscription, 1, NULL), 0);
	jfr_parser_free(parser);
	return chunk;
}

static void send_samples_that_wait(void)
{
	struct jfrprof_mapping code = { .start = CODE, .end = 2 * CODE, .file_id = FILE_ID };
	const struct jfrprof_stack stack = { .end = JFRPROF_STACK_NEEDS_TABLE };
	const struct jfrprof_pending pending = { .registers.ip = CODE + 8 };
	char body[sizeof(stack) + sizeof(pending)];

	memcpy(mempcpy(body, &stack, sizeof(stack)), &pending, sizeof(pending));
	SYNTHETIC_EMIT(0, FILE, file, NULL, 0, .file_id = FILE_ID);
	SYNTHETIC_EMIT(0, THREAD, thread, NULL, 0, .thread_id = 1, .space_id = 1, .pid = 1 << 30);
	SYNTHETIC_EMIT(0, MAPPINGS, mappings, &code, sizeof(code), .space_id = 1, .nr_mappings = 1);
	for (int i = 0; i < WAITING; i++)
		SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, body, sizeof(body), .thread_id = 1,
			       .period_ns = 10 * NSEC_PER_MSEC, .periods = 1);
}

static bool until_a_backlog_is_on_record(struct synthetic *unused, unsigned int round)
{
	if (!round)
		send_samples_that_wait();
	assert_true(read_file().breaks_off);
	assert_in_range(round, 0, 3000);
	usleep(10000);
	session.claims_hang = !backlog;
	return !backlog;
}

static void an_open_file_says_how_many_records_it_lacks(void **state)
{
	session.produce = until_a_backlog_is_on_record;
	assert_int_equal(synthetic_record(&session), 0);
	assert_int_equal(backlog, WAITING);
	assert_false(read_file().breaks_off);
}

static void release_claims(void *unused, bool last)
{
	session.claims_hang = false;
}

static bool stop_with_samples_waiting(struct synthetic *unused, unsigned int round)
{
	began_ns = session.now_ns;
	send_samples_that_wait();
	session.clock_step_ns = NSEC_PER_SEC / 2;
	return false;
}

static void waiting_for_tables_at_the_end_does_not_lengthen_the_recording(void **state)
{
	static const struct feature probe = { .before_dump = release_claims };

	session.probe = &probe;
	session.produce = stop_with_samples_waiting;
	assert_int_equal(synthetic_record(&session), 0);
	assert_true(session.now_ns - began_ns > 4 * NSEC_PER_SEC);
	assert_int_equal(session.summary.samples, WAITING);
	assert_int_equal(read_file().duration_ns, session.summary.duration_ns);
	assert_in_range(session.summary.duration_ns, 1, 2 * NSEC_PER_SEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(an_open_file_says_how_many_records_it_lacks, set_up),
		cmocka_unit_test_setup(
			waiting_for_tables_at_the_end_does_not_lengthen_the_recording, set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Build with: -Wl,--wrap=plain_file_reopen */
/* The whole recorder on synthetic rings, with a reader that misbehaves on the first file. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory_ceiling.h"
#include "jfr/write/constants.h"
#include "recorder/core.h"
#include "tests/synthetic/synthetic.h"

#include <cmocka.h>

#define CODE 0x10000
#define ABSENT_PID (1 << 30)
/* Each process has one thread, one space and one file, all with its own id. */
#define FIRST 2
#define SECOND 3

static enum {
	BEHAVES,
	HANGS,
	SPINS,
	DIES,
	HOARDS,
} conduct;
static atomic_bool *has_misbehaved; /* shared with the readers */

static struct synthetic session;
static char leaf_of[SECOND + 1][64];
static unsigned int order, nr_samples;
static uint64_t stacks_by_end[NR_STACK_ENDS];

int __real_plain_file_reopen(int handle);
int __wrap_plain_file_reopen(int handle);

int __wrap_plain_file_reopen(int handle)
{
	if (conduct == BEHAVES || atomic_exchange(has_misbehaved, true))
		return __real_plain_file_reopen(handle);
	while (conduct == HANGS)
		pause();
	while (conduct == SPINS)
		usleep(10000);
	while (conduct == HOARDS && mem_alloc(MEM_SYMBOLS, 4 << 20))
		;
	if (conduct == DIES)
		_exit(1);
	return __real_plain_file_reopen(handle);
}

static void note_sample(void *state, const struct event *event)
{
	nr_samples++;
	if (event->space_id > SECOND)
		return;
	order = order * 10 + event->space_id;
	snprintf(leaf_of[event->space_id], sizeof(leaf_of[0]), "%s",
		 jfr_stack_frames(event->stack)->method->name);
	for (size_t end = 0; end < NR_STACK_ENDS; end++)
		stacks_by_end[end] += session.recorder->dispatcher.stacks.count_by_end[end];
}

static int set_up(void **state)
{
	static const struct feature probe = { .handle[JFRPROF_RECORD_CPU_SAMPLE] = note_sample };

	session = (struct synthetic){
		.nr_cpus = 1, .ring_bytes = 4 << 20, .probe = &probe, .file_path = "/bin/true"
	};
	jfr_settings_init(&session.options.settings, JFR_PRESET_DEFAULT);
	memset(stacks_by_end, 0, sizeof(stacks_by_end));
	*has_misbehaved = false;
	order = nr_samples = 0;
	return 0;
}

static void record(bool (*produce)(struct synthetic *session, unsigned int round))
{
	session.produce = produce;
	assert_int_equal(synthetic_record(&session), 0);
	assert_int_equal(mem_usage_total().bytes, 0);
}

static void sample_new_process(uint32_t id, uint64_t device)
{
	struct jfrprof_mapping code = { .start = CODE, .end = 2 * CODE, .file_id = id };
	struct jfrprof_stack stack = { .end = JFRPROF_STACK_NEEDS_TABLE };
	struct jfrprof_pending pending = { .registers = { .ip = CODE + 8,
							  .flags = JFRPROF_REGS_EXACT_IP } };
	char body[sizeof(stack) + sizeof(pending)];

	memcpy(mempcpy(body, &stack, sizeof(stack)), &pending, sizeof(pending));
	SYNTHETIC_EMIT(0, FILE, file, NULL, 0, .file_id = id, .device = device);
	SYNTHETIC_EMIT(0, THREAD, thread, NULL, 0, .thread_id = id, .space_id = id,
		       .pid = ABSENT_PID);
	SYNTHETIC_EMIT(0, MAPPINGS, mappings, &code, sizeof(code), .space_id = id,
		       .nr_mappings = 1);
	SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, body, sizeof(body), .thread_id = id,
		       .period_ns = 10 * NSEC_PER_MSEC, .periods = 1);
}

/* The second process comes once the first one's reader has begun. */
static bool two_processes(struct synthetic *unused, unsigned int round)
{
	static bool has_second;

	if (round == 0) {
		has_second = false;
		sample_new_process(FIRST, 1);
	}
	if (*has_misbehaved && !has_second) {
		has_second = true;
		sample_new_process(SECOND, conduct == HANGS || conduct == SPINS ? 2 : 1);
	}
	if (conduct == SPINS && nr_samples)
		session.clock_step_ns = NSEC_PER_SEC;
	usleep(1000);
	return nr_samples < 2;
}

static void assert_only_the_first_is_unread(unsigned int end)
{
	assert_string_equal(leaf_of[FIRST], "true+0x8");
	assert_true(stacks_by_end[end] > 0);
	assert_int_equal(session.tables_loaded, 1);
}

static void a_reader_that_hangs_holds_up_no_other_file_system(void **state)
{
	conduct = HANGS;
	record(two_processes);
	assert_int_equal(order, SECOND * 10 + FIRST);
	assert_only_the_first_is_unread(STACK_FILE_HANGS);
}

static void a_late_file_gives_its_module_and_offset_and_says_that_it_is_late(void **state)
{
	conduct = SPINS;
	record(two_processes);
	assert_only_the_first_is_unread(STACK_FILE_LATE);
}

static void a_reader_that_dies_costs_one_file(void **state)
{
	conduct = DIES;
	record(two_processes);
	assert_only_the_first_is_unread(JFRPROF_STACK_NEEDS_TABLE);
}

static void a_readers_memory_counts_against_the_ceiling(void **state)
{
	conduct = HOARDS;
	session.options.max_memory = MEMORY_CEILING_LEAST;
	record(two_processes);
	assert_in_range(mem_usage(MEM_READERS).peak, MEMORY_CEILING_LEAST / 4,
			MEMORY_CEILING_LEAST);
	assert_only_the_first_is_unread(STACK_FILE_TOO_LARGE);
}

#define CROWD 4000

static bool crowd_of_large_processes(struct synthetic *unused, unsigned int round)
{
	static struct jfrprof_mapping code[4096];
	struct jfrprof_stack none = { .end = JFRPROF_STACK_NO_USER };
	uint64_t id = SECOND + 1 + round;

	for (size_t i = 0; !round && i < ARRAY_SIZE(code); i++)
		code[i] =
			(struct jfrprof_mapping){ .start = CODE * (i + 1), .end = CODE * (i + 2) };
	SYNTHETIC_EMIT(0, THREAD, thread, NULL, 0, .thread_id = id, .space_id = id,
		       .pid = ABSENT_PID);
	SYNTHETIC_EMIT(0, MAPPINGS, mappings, code, sizeof(code), .space_id = id,
		       .nr_mappings = ARRAY_SIZE(code));
	SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &none, sizeof(none), .thread_id = id,
		       .period_ns = 10 * NSEC_PER_MSEC, .periods = 1);
	return round + 1 < CROWD;
}

/* Their mappings alone would take twice the ceiling. */
static void a_crowd_of_processes_stays_under_the_ceiling_and_keeps_its_samples(void **state)
{
	conduct = BEHAVES;
	record(crowd_of_large_processes);
	assert_true(mem_usage_total().peak < MEMORY_CEILING_DEFAULT);
	assert_true(memory_ceiling_refusals() > 0);
	assert_int_equal(nr_samples, CROWD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_reader_that_hangs_holds_up_no_other_file_system, set_up),
		cmocka_unit_test_setup(
			a_late_file_gives_its_module_and_offset_and_says_that_it_is_late, set_up),
		cmocka_unit_test_setup(a_reader_that_dies_costs_one_file, set_up),
		cmocka_unit_test_setup(a_readers_memory_counts_against_the_ceiling, set_up),
		cmocka_unit_test_setup(
			a_crowd_of_processes_stays_under_the_ceiling_and_keeps_its_samples, set_up),
	};

	has_misbehaved = mmap(NULL, sizeof(*has_misbehaved), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

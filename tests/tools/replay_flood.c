// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Records a minute, on a clock of its own, in which processes flood the recorder with one kind of
 * event and a quiet one makes two a second. tests/host/test_floods.py knows the same numbers.
 * Prints the peak of the recorder's memory.
 *
 * Usage: replay_flood scopes|names|stalls|allocations|renames|exits FLOODERS RATE MAX_SIZE OUTPUT
 */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"
#include "tests/synthetic/synthetic.h"

#define SECONDS 60
#define ROUNDS_PER_SECOND 100
#define QUIET_PID 100
#define FIRST_FLOODER 1000
#define FIRST_CHILD 100000
#define PERIOD 10000 /* of the durations */

static struct synthetic session = { .nr_cpus = 1, .ring_bytes = 4 << 20 };
static const struct jfrprof_stack no_stack = { .end = JFRPROF_STACK_NOT_TAKEN };
static void (*make_event)(uint32_t pid, uint64_t number);
static uint64_t nr_flooders, rate;

/* Takes the place of libc's, so that the recorder's ticks follow the records' clock. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	uint64_t ns = session.now_ns ?: 1000 * NSEC_PER_SEC;

	*time = (struct timespec){ ns / NSEC_PER_SEC + (clock == CLOCK_REALTIME ? 1700000000 : 0),
				   ns % NSEC_PER_SEC };
	return 0;
}

static bool is_outlier(uint32_t pid, uint64_t number)
{
	return pid == FIRST_FLOODER && number / 5 == rate * SECONDS / 10;
}

/* A long tail from 100 us to 1 s, and five in a row that take over two seconds. */
static uint64_t duration_of(uint32_t pid, uint64_t number)
{
	return is_outlier(pid, number) ? 2 * NSEC_PER_SEC + number % 5 :
					 NSEC_PER_SEC / (1 + number * 7919 % PERIOD);
}

static void announce(uint32_t pid, uint32_t parent_pid, const char *name)
{
	struct jfrprof_thread_record thread = { .thread_id = pid,
						.space_id = pid,
						.pid = pid,
						.tid = pid,
						.parent_pid = parent_pid,
						.process_name = "app" };

	snprintf(thread.name, sizeof(thread.name), "%s", name);
	synthetic_emit(0, JFRPROF_RECORD_THREAD, &thread, sizeof(thread), NULL, 0);
}

static void emit_scope(uint32_t pid, uint64_t number, const char *name)
{
	struct jfrprof_scope_record scope = { .thread_id = pid,
					      .duration_ns = duration_of(pid, number) };

	scope.start_ns = session.now_ns - scope.duration_ns;
	snprintf(scope.name, sizeof(scope.name), "%s", pid == QUIET_PID ? "quiet" : name);
	synthetic_emit(0, JFRPROF_RECORD_SCOPE, &scope, sizeof(scope), &no_stack, sizeof(no_stack));
}

static void make_scope(uint32_t pid, uint64_t number)
{
	emit_scope(pid, number, number % 1001 == 1000 ? "rare" : "item");
}

static void make_named_scope(uint32_t pid, uint64_t number)
{
	char name[JFRPROF_SCOPE_NAME_SIZE];

	snprintf(name, sizeof(name), "%0120" PRIu64, number);
	emit_scope(pid, number, number % 1001 == 1000 ? "rare" : name);
}

static void make_stall(uint32_t pid, uint64_t number)
{
	uint64_t ns = duration_of(pid, number);

	SYNTHETIC_EMIT(0, STALL, stall, &no_stack, sizeof(no_stack), .thread_id = pid,
		       .start_ns = session.now_ns - ns, .duration_ns = ns,
		       .state = JFRPROF_STALL_SLEEPING);
}

/* The source has thinned three out for each. */
static void make_allocation(uint32_t pid, uint64_t number)
{
	SYNTHETIC_EMIT(0, ALLOC, alloc, &no_stack, sizeof(no_stack), .thread_id = pid,
		       .block_id = number + 1, .bytes = duration_of(pid, number),
		       .interval_bytes = 1, .nr_thinned = 3);
}

/* A name reaches the file only with an event, so the thread is sampled under each. */
static void make_rename(uint32_t pid, uint64_t number)
{
	char name[JFRPROF_COMM_SIZE];

	snprintf(name, sizeof(name), "job %u", (unsigned int)number);
	announce(pid, 1, name);
	SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &no_stack, sizeof(no_stack), .thread_id = pid,
		       .period_ns = 10 * NSEC_PER_MSEC, .periods = 1);
}

static void make_exit(uint32_t pid, uint64_t number)
{
	static uint32_t child = FIRST_CHILD;

	announce(++child, pid, pid == QUIET_PID ? "quiet" : "brief");
	SYNTHETIC_EMIT(0, PROCESS_EXIT, process_exit, NULL, 0, .thread_id = child,
		       .status = is_outlier(pid, number) ? SIGSEGV :
				 number % 10		 ? 0 :
							   1 << 8);
	SYNTHETIC_EMIT(0, THREAD_END, thread_end, NULL, 0, .thread_id = child);
	SYNTHETIC_EMIT(0, SPACE_END, space_end, NULL, 0, .space_id = child);
}

static bool produce(struct synthetic *unused, unsigned int round)
{
	uint64_t per_round = rate / ROUNDS_PER_SECOND;

	(void)unused;
	if (round == SECONDS * ROUNDS_PER_SECOND)
		return false;
	/* The first waits take up to a second, and must lie within the recording. */
	session.now_ns += round ? NSEC_PER_SEC / ROUNDS_PER_SECOND : NSEC_PER_SEC;
	if (!round)
		announce(QUIET_PID, 1, "quiet");
	if (round % (ROUNDS_PER_SECOND / 2) == 0)
		make_event(QUIET_PID, round / (ROUNDS_PER_SECOND / 2));
	for (uint32_t pid = FIRST_FLOODER; pid < FIRST_FLOODER + nr_flooders; pid++) {
		if (!round)
			announce(pid, 1, "flooder");
		for (uint64_t i = 0; i < per_round; i++)
			make_event(pid, round * per_round + i);
	}
	return true;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*make)(uint32_t pid, uint64_t number);
	} kinds[] = { { "scopes", make_scope },	  { "names", make_named_scope },
		      { "stalls", make_stall },	  { "allocations", make_allocation },
		      { "renames", make_rename }, { "exits", make_exit } };
	struct jfr_event_settings *events = session.options.settings.event;

	for (size_t i = 0; argc == 6 && i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(argv[1], kinds[i].name))
			make_event = kinds[i].make;
	if (!make_event)
		errx(2, "usage: replay_flood KIND FLOODERS RATE MAX_SIZE OUTPUT");
	nr_flooders = strtoull(argv[2], NULL, 10);
	rate = strtoull(argv[3], NULL, 10);
	session.max_size = strtoull(argv[4], NULL, 10);
	session.output_path = argv[5];
	session.produce = produce;
	jfr_settings_init(&session.options.settings, JFR_PRESET_DEFAULT);
	events[JFR_ALLOCATION_SAMPLE].enabled = make_event == make_allocation;
	events[JFR_STALL].enabled = true;
	events[JFR_STALL].threshold_ns = JFRPROF_MIN_STALL_NS;
	if (synthetic_record(&session))
		return EXIT_FAILURE;
	printf("%zu\n", mem_usage_total().peak);
	return EXIT_SUCCESS;
}

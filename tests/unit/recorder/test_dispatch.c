// SPDX-License-Identifier: GPL-2.0-or-later
/* The whole recorder on synthetic rings, watched by a feature that logs what it is given. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "jfr/write/constants.h"
#include "recorder/core.h"
#include "tests/synthetic/synthetic.h"
#include "tests/unit/caps.h"

#include <cmocka.h>

#define FILE_ID 2
#define CODE 0x10000
#define PERIOD_NS (10 * NSEC_PER_MSEC)
#define ABSENT_PID (1 << 30)

/* A letter for each event: Alloc, Free, Sample or End of space, and then its space. */
static char events[256];
static uint64_t nr_samples, latest_ns;
static struct jfr_stack_tally stacks;
static char latest_thread_name[JFRPROF_COMM_SIZE];

static void log_event(void *state, const struct event *event)
{
	static const char letters[JFRPROF_NR_RECORD_TYPES] = {
		[JFRPROF_RECORD_ALLOC] = 'A',
		[JFRPROF_RECORD_FREE] = 'F',
		[JFRPROF_RECORD_CPU_SAMPLE] = 'S',
		[JFRPROF_RECORD_SPACE_END] = 'E',
	};
	size_t length = strlen(events);

	snprintf(events + length, sizeof(events) - length, "%c%d ", letters[event->record->type],
		 (int)event->space_id);
	nr_samples += event->record->type == JFRPROF_RECORD_CPU_SAMPLE;
	if (event->stack)
		stacks.count[event->stack->verdict]++;
	if (event->thread)
		strcpy(latest_thread_name, event->thread->name);
}

static const struct feature logger = {
	.handle[JFRPROF_RECORD_ALLOC] = log_event,
	.handle[JFRPROF_RECORD_FREE] = log_event,
	.handle[JFRPROF_RECORD_CPU_SAMPLE] = log_event,
	.handle[JFRPROF_RECORD_SPACE_END] = log_event,
};

static struct synthetic session;

static int set_up(void **state)
{
	session = (struct synthetic){
		.nr_cpus = 4, .ring_bytes = 1 << 20, .probe = &logger, .file_path = "/bin/true"
	};
	jfr_settings_init(&session.options.settings, JFR_PRESET_DEFAULT);
	events[0] = nr_samples = latest_ns = 0;
	stacks = (struct jfr_stack_tally){ 0 };
	return 0;
}

static void record(bool (*produce)(struct synthetic *session, unsigned int round))
{
	session.produce = produce;
	assert_int_equal(synthetic_record(&session), 0);
	for (enum mem_category category = 0; category < MEM_CATEGORY_COUNT; category++)
		assert_int_equal(mem_usage(category).bytes, 0);
}

static void send_mappings(uint64_t space_id)
{
	struct jfrprof_mapping code = { .start = CODE, .end = 2 * CODE, .file_id = FILE_ID };

	SYNTHETIC_EMIT(0, MAPPINGS, mappings, &code, sizeof(code), .space_id = space_id,
		       .nr_mappings = 1);
}

/* Each process has one thread, whose id is that of its space. */
static void start_process(uint64_t id)
{
	SYNTHETIC_EMIT(0, FILE, file, NULL, 0, .file_id = FILE_ID);
	SYNTHETIC_EMIT(0, THREAD, thread, NULL, 0, .thread_id = id, .space_id = id,
		       .pid = ABSENT_PID, .name = "before");
	send_mappings(id);
}

static void send_sample(unsigned int cpu, uint64_t thread_id, uint64_t period_ns, __u32 periods)
{
	struct jfrprof_stack none = { .end = JFRPROF_STACK_NO_USER };

	assert_true(SYNTHETIC_EMIT(cpu, CPU_SAMPLE, cpu_sample, &none, sizeof(none),
				   .thread_id = thread_id, .period_ns = period_ns,
				   .periods = periods));
}

static bool walks_that_end_at_once(struct synthetic *unused, unsigned int round)
{
	struct jfrprof_stack failed = { .end = JFRPROF_STACK_BAD_ADDRESS };

	start_process(1);
	send_sample(0, 1, PERIOD_NS, 5);
	SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &failed, sizeof(failed), .thread_id = 1,
		       .period_ns = PERIOD_NS, .periods = 3);
	return false;
}

static void a_walk_without_frames_is_cut_unless_there_was_no_user_context(void **state)
{
	record(walks_that_end_at_once);
	assert_int_equal(session.summary.samples, 8);
	assert_int_equal(session.summary.stacks.count[JFR_VERDICT_CUT], 3);
	assert_int_equal(jfr_complete_per_mille(&session.summary.stacks), 0);
}

static void send_pending_alloc(uint64_t thread_id, enum jfrprof_stack_end end, size_t nr_bytes)
{
	struct jfrprof_pending pending = { .registers.ip = CODE + 8, .nr_bytes = nr_bytes };
	struct jfrprof_stack stack = { .end = end };
	struct buffer body = BUFFER_INIT(MEM_REPORT);
	static uint64_t word;

	buffer_append(&body, &stack, sizeof(stack));
	buffer_append(&body, &pending, sizeof(pending));
	/* No word comes twice, so that the copies have nothing in common. */
	for (size_t at = 0; at < nr_bytes; at += sizeof(word), word++)
		buffer_append(&body, &word, sizeof(word));
	assert_true(SYNTHETIC_EMIT(1, ALLOC, alloc, body.data, body.size, .thread_id = thread_id));
	buffer_free(&body);
}

static bool free_behind_a_pending_alloc(struct synthetic *unused, unsigned int round)
{
	if (round == 0) {
		session.claims_hang = true;
		start_process(1);
		start_process(2);
		send_pending_alloc(1, JFRPROF_STACK_NEEDS_TABLE, 64);
		SYNTHETIC_EMIT(2, FREE, free, NULL, 0, .space_id = 1);
		SYNTHETIC_EMIT(0, THREAD, thread, NULL, 0, .thread_id = 1, .space_id = 1,
			       .name = "after");
		SYNTHETIC_EMIT(3, SPACE_END, space_end, NULL, 0, .space_id = 1);
		send_sample(0, 2, PERIOD_NS, 1);
	}
	if (round < 10)
		return true;
	assert_string_equal(events, "S2 ");
	session.claims_hang = false;
	return false;
}

static void a_waiting_stack_holds_up_its_own_space_only(void **state)
{
	record(free_behind_a_pending_alloc);
	assert_string_equal(events, "S2 A1 F1 E1 ");
	assert_string_equal(latest_thread_name, "before");
	assert_int_equal(session.tables_loaded, 1);
}

static bool alloc_before_its_mappings(struct synthetic *unused, unsigned int round)
{
	if (round == 0) {
		start_process(1);
		send_pending_alloc(1, JFRPROF_STACK_NEEDS_MAPPINGS, 64);
	}
	if (round < 10)
		return true;
	assert_string_equal(events, "");
	if (session.context)
		send_mappings(1);
	SYNTHETIC_EMIT(0, SPACE_END, space_end, NULL, 0, .space_id = 1);
	return false;
}

static void a_stack_is_walked_with_the_next_mappings(void **state)
{
	session.context = &session;
	record(alloc_before_its_mappings);
	assert_string_equal(events, "A1 E1 ");
	assert_int_equal(session.tables_loaded, 1);
}

static void a_stack_is_not_walked_with_stale_mappings(void **state)
{
	record(alloc_before_its_mappings);
	assert_string_equal(events, "A1 E1 ");
	assert_int_equal(session.tables_loaded, 0);
	assert_int_equal(stacks.count[JFR_VERDICT_CUT], 1);
	assert_int_equal(stacks.count[JFR_VERDICT_COMPLETE], 0);
}

static bool flood_while_a_file_hangs(struct synthetic *unused, unsigned int round)
{
	if (round == 0)
		start_process(1);
	session.claims_hang = round < 500;
	send_pending_alloc(1, JFRPROF_STACK_NEEDS_TABLE, 128 * 1024);
	return round < 500;
}

static void parked_records_are_bounded_and_none_is_lost(void **state)
{
	record(flood_while_a_file_hangs);
	assert_in_range(mem_usage(MEM_PARKED).peak, 30 << 20, 33 << 20);
	assert_int_equal(stacks.count[JFR_VERDICT_CUT], 501);
	assert_int_equal(session.summary.other_events_lost, 0);
}

static bool one_alloc_while_a_file_hangs(struct synthetic *unused, unsigned int round)
{
	if (round == 0) {
		start_process(1);
		send_pending_alloc(1, JFRPROF_STACK_NEEDS_TABLE, 64);
	}
	session.claims_hang = !events[0];
	assert_in_range(round, 0, 25);
	return session.claims_hang;
}

static void a_file_that_hangs_delays_a_record_for_a_limited_time(void **state)
{
	session.clock_step_ns = NSEC_PER_SEC;
	record(one_alloc_while_a_file_hangs);
	assert_string_equal(events, "A1 ");
}

static bool table_missed_again_later(struct synthetic *unused, unsigned int round)
{
	if (round == 0) {
		start_process(1);
		send_pending_alloc(1, JFRPROF_STACK_NEEDS_TABLE, 64);
	}
	if (!strcmp(events, "A1 ")) {
		session.now_ns += 2 * NSEC_PER_SEC;
		send_pending_alloc(1, JFRPROF_STACK_NEEDS_TABLE, 64);
	}
	assert_in_range(round, 0, 10000000);
	return session.tables_loaded < 2;
}

static void an_evicted_table_is_uploaded_again(void **state)
{
	record(table_missed_again_later);
	assert_string_equal(events, "A1 A1 ");
}

static void check_order(void *state, const struct event *event)
{
	assert_true(event->record->time_ns > latest_ns);
	latest_ns = event->record->time_ns;
	nr_samples++;
}

static bool samples_on_random_cpus(struct synthetic *unused, unsigned int round)
{
	static unsigned int seed = 1;

	if (round == 0)
		start_process(1);
	for (int i = 0; i < 50; i++)
		send_sample(rand_r(&seed) % session.nr_cpus, 1, PERIOD_NS, 1);
	return round < 199;
}

static void rings_that_wrap_are_merged_in_time_order(void **state)
{
	static const struct feature probe = { .handle[JFRPROF_RECORD_CPU_SAMPLE] = check_order };

	session.probe = &probe;
	session.nr_cpus = 7;
	session.ring_bytes = 4096;
	record(samples_on_random_cpus);
	assert_int_equal(nr_samples, 10000);
}

#define VARIANTS 20

static struct jfr_stack *stack_of_variant[VARIANTS];

static void check_stack_matches_variant(void *state, const struct event *event)
{
	struct jfr_stack **expected = &stack_of_variant[nr_samples++ % VARIANTS];

	assert_non_null(event->stack);
	if (*expected) {
		assert_ptr_equal(event->stack, *expected);
		return;
	}
	for (size_t i = 0; i < VARIANTS; i++)
		assert_ptr_not_equal(event->stack, stack_of_variant[i]);
	*expected = event->stack;
}

/* The last variant differs only in being truncated. Past the file's end each frame has a name. */
static void send_variant(size_t variant)
{
	struct {
		__u16 nr_kernel, nr_user;
		__u32 end;
		__u64 frames[VARIANTS - 2];
	} stack = { .nr_user = ARRAY_SIZE(stack.frames) };

	stack.end = variant == VARIANTS - 1 ? JFRPROF_STACK_NO_RULE : JFRPROF_STACK_COMPLETE;
	for (size_t i = 0; i < stack.nr_user; i++)
		stack.frames[i] = JFRPROF_FRAME(FILE_ID, (1 << 30) + 2 * i + (i == variant));
	SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &stack, sizeof(stack), .thread_id = 1,
		       .period_ns = PERIOD_NS, .periods = 1);
}

static bool nearly_equal_stacks(struct synthetic *unused, unsigned int round)
{
	if (round == 0)
		start_process(1);
	if (round && !nr_samples)
		return true;
	for (size_t variant = 0; variant < VARIANTS; variant++)
		send_variant(variant);
	return nr_samples < 3 * VARIANTS;
}

static void stacks_that_differ_in_one_frame_stay_apart(void **state)
{
	static const struct feature probe = { .handle[JFRPROF_RECORD_CPU_SAMPLE] =
						      check_stack_matches_variant };

	session.probe = &probe;
	record(nearly_equal_stacks);
	assert_int_equal(nr_samples, 4 * VARIANTS);
}

static bool samples_at_other_periods(struct synthetic *unused, unsigned int round)
{
	start_process(1);
	send_sample(0, 1, PERIOD_NS, 3);
	for (int i = 0; i < 5; i++)
		send_sample(0, 1, PERIOD_NS * 4 / 10, 1);
	send_sample(0, 1, 4 * PERIOD_NS, 2);
	SYNTHETIC_EMIT(0, CPU_LOST, cpu_lost, NULL, 0, .thread_id = 0, .periods = 6);
	return false;
}

static void execution_samples_are_written_once_for_each_recorded_period(void **state)
{
	record(samples_at_other_periods);
	assert_int_equal(session.summary.samples, 3 + 2 + 8);
	assert_int_equal(session.summary.samples_lost, 6);
}

static void cpu_time_samples_are_written_once(void **state)
{
	session.options.settings.event[JFR_CPU_TIME_SAMPLE].enabled = true;
	record(samples_at_other_periods);
	assert_int_equal(session.summary.samples, 7);
}

static bool malformed_records(struct synthetic *unused, unsigned int round)
{
	struct jfrprof_stack overlong = { .nr_user = 1, .end = JFRPROF_STACK_COMPLETE };
	struct jfrprof_stack no_pending_part = { .end = JFRPROF_STACK_NEEDS_TABLE };
	struct jfrprof_record from_the_future = { .type = 999, .body = 16, .size = 16 };
	struct jfrprof_record misaligned = { .type = JFRPROF_RECORD_FREE, .size = 12 };

	start_process(1);
	SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &overlong, sizeof(overlong), .thread_id = 1);
	SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &no_pending_part, 8, .thread_id = 1);
	SYNTHETIC_EMIT(0, MAPPINGS, mappings, NULL, 0, .space_id = 1, .nr_mappings = 1);
	send_sample(0, 77, PERIOD_NS, 1);
	synthetic_write(1, &misaligned);
	synthetic_write(0, &from_the_future);
	send_sample(0, 1, PERIOD_NS, 1);
	return false;
}

static void malformed_records_are_counted_and_unknown_types_skipped(void **state)
{
	record(malformed_records);
	assert_string_equal(events, "S1 ");
	assert_int_equal(session.summary.other_events_lost, 5);
}

/* The first ends past the module's are those that the reader uses for reasons of its own. */
static const __u32 stack_ends[] = { JFRPROF_STACK_COMPLETE, JFRPROF_STACK_NO_RULE,
				    JFRPROF_NR_STACK_ENDS,  JFRPROF_NR_STACK_ENDS + 1,
				    NR_STACK_ENDS,	    UINT32_MAX };

static void check_stack_is_cut(void *state, const struct event *event)
{
	static const struct jfr_stack *complete, *cut;

	assert_non_null(event->stack);
	if (nr_samples == 0)
		complete = event->stack;
	if (nr_samples++ <= 1)
		cut = event->stack;
	assert_ptr_equal(event->stack, cut);
	assert_true(nr_samples == 1 || cut != complete);
}

static bool one_stack_with_each_end(struct synthetic *unused, unsigned int round)
{
	struct {
		__u16 nr_kernel, nr_user;
		__u32 end;
		__u64 frame;
	} stack = { .nr_user = 1, .frame = JFRPROF_FRAME(FILE_ID, 1 << 30) };

	start_process(1);
	for (size_t i = 0; i < ARRAY_SIZE(stack_ends); i++) {
		stack.end = stack_ends[i];
		SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &stack, sizeof(stack), .thread_id = 1,
			       .period_ns = PERIOD_NS, .periods = 1);
	}
	return false;
}

static void a_stack_with_an_unknown_end_is_kept_as_cut(void **state)
{
	static const struct feature probe = { .handle[JFRPROF_RECORD_CPU_SAMPLE] =
						      check_stack_is_cut };

	session.probe = &probe;
	record(one_stack_with_each_end);
	assert_int_equal(nr_samples, ARRAY_SIZE(stack_ends));
	assert_int_equal(session.summary.stacks.count[JFR_VERDICT_CUT], ARRAY_SIZE(stack_ends) - 1);
	assert_int_equal(session.summary.stacks.count[JFR_VERDICT_COMPLETE], 1);
	assert_int_equal(session.summary.other_events_lost, 0);
}

static bool frees_of_three_sizes(struct synthetic *unused, unsigned int round)
{
	const __u64 words[JFRPROF_FREE_RECORD_SIZE_V1 / 8 + 1] = { [2] = 1 /* space_id */ };

	start_process(1);
	for (size_t size = sizeof(words) - 16; size <= sizeof(words); size += 8)
		synthetic_emit(0, JFRPROF_RECORD_FREE, words, size, NULL, 0);
	return false;
}

static void a_record_is_taken_from_its_released_size_up(void **state)
{
	record(frees_of_three_sizes);
	assert_string_equal(events, "F1 F1 ");
	assert_int_equal(session.summary.other_events_lost, 1);
}

static void send_deep_sample(uint64_t thread_id, __u16 nr_kernel, __u16 nr_user)
{
	size_t size = sizeof(struct jfrprof_stack) + (nr_kernel + nr_user) * sizeof(__u64);
	struct jfrprof_stack *stack = calloc(1, size);

	*stack = (struct jfrprof_stack){ nr_kernel, nr_user, JFRPROF_STACK_COMPLETE };
	assert_true(SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, stack, size, .thread_id = thread_id,
				   .period_ns = PERIOD_NS, .periods = 1));
	free(stack);
}

static bool deep_stacks(struct synthetic *unused, unsigned int round)
{
	start_process(1);
	start_process(2);
	send_deep_sample(1, JFRPROF_MAX_KERNEL_FRAMES, SYNTHETIC_MAX_DEPTH);
	send_deep_sample(2, JFRPROF_MAX_KERNEL_FRAMES + 1, 0);
	send_deep_sample(2, 0, SYNTHETIC_MAX_DEPTH + 1);
	return false;
}

static void a_stack_past_a_limit_is_counted_as_lost(void **state)
{
	assert_int_equal(cap_resources(state), 0);
	record(deep_stacks);
	assert_string_equal(events, "S1 ");
	assert_int_equal(session.summary.other_events_lost, 2);
}

static bool short_lived_processes(struct synthetic *unused, unsigned int round)
{
	static size_t after_ten;

	start_process(round + 1);
	send_sample(0, round + 1, PERIOD_NS, 1);
	SYNTHETIC_EMIT(0, THREAD_END, thread_end, NULL, 0, .thread_id = round + 1);
	SYNTHETIC_EMIT(0, SPACE_END, space_end, NULL, 0, .space_id = round + 1);
	if (round == 10)
		after_ten = mem_usage(MEM_THREADS).bytes;
	if (round > 10)
		assert_int_equal(mem_usage(MEM_THREADS).bytes, after_ten);
	return round < 1000;
}

static void processes_that_end_leave_nothing_behind(void **state)
{
	record(short_lived_processes);
	assert_int_equal(nr_samples, 1001);
}

#define BURST_STACKS 20000

/* Past the file's end each frame has a name of its own. */
static void send_new_stack(uint64_t number)
{
	struct {
		__u16 nr_kernel, nr_user;
		__u32 end;
		__u64 frame;
	} stack = { 0, 1, JFRPROF_STACK_COMPLETE, JFRPROF_FRAME(FILE_ID, (1 << 30) + number) };

	assert_true(SYNTHETIC_EMIT(0, CPU_SAMPLE, cpu_sample, &stack, sizeof(stack), .thread_id = 1,
				   .period_ns = PERIOD_NS, .periods = 1));
}

static size_t pools_after_burst, pools_at_end, names_at_end;

static bool burst_in_a_file_that_ends(struct synthetic *unused, unsigned int round)
{
	struct dispatcher *dispatcher = &session.recorder->dispatcher;
	static uint64_t sent, minutes;

	if (round == 0)
		start_process(1);
	if (nr_samples < sent)
		return true;
	if (sent < BURST_STACKS) {
		for (int i = 0; i < 1000; i++)
			send_new_stack(sent++);
		return true;
	}
	if (!minutes) {
		pools_after_burst = mem_usage(MEM_CONSTANT_POOLS).bytes;
		SYNTHETIC_EMIT(0, FILE_END, file_end, NULL, 0, .file_id = FILE_ID);
	}
	dispatcher_trim(dispatcher); /* a tick does, but ticks follow the real clock */
	pools_at_end = mem_usage(MEM_CONSTANT_POOLS).bytes;
	names_at_end = dispatcher->stacks.frame_indexes.count;
	session.now_ns += 60 * NSEC_PER_SEC;
	return minutes++ < 2;
}

static void a_file_that_is_gone_takes_its_stacks_and_names_with_it(void **state)
{
	record(burst_in_a_file_that_ends);
	assert_int_equal(names_at_end, 0);
	/* A method and a stack for each sample, of at least 40 bytes each. */
	assert_true(pools_at_end + BURST_STACKS * 80 < pools_after_burst);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(
			a_walk_without_frames_is_cut_unless_there_was_no_user_context, set_up),
		cmocka_unit_test_setup(a_waiting_stack_holds_up_its_own_space_only, set_up),
		cmocka_unit_test_setup(a_stack_is_walked_with_the_next_mappings, set_up),
		cmocka_unit_test_setup(a_stack_is_not_walked_with_stale_mappings, set_up),
		cmocka_unit_test_setup(parked_records_are_bounded_and_none_is_lost, set_up),
		cmocka_unit_test_setup(a_file_that_hangs_delays_a_record_for_a_limited_time,
				       set_up),
		cmocka_unit_test_setup(an_evicted_table_is_uploaded_again, set_up),
		cmocka_unit_test_setup(rings_that_wrap_are_merged_in_time_order, set_up),
		cmocka_unit_test_setup(execution_samples_are_written_once_for_each_recorded_period,
				       set_up),
		cmocka_unit_test_setup(stacks_that_differ_in_one_frame_stay_apart, set_up),
		cmocka_unit_test_setup(cpu_time_samples_are_written_once, set_up),
		cmocka_unit_test_setup(malformed_records_are_counted_and_unknown_types_skipped,
				       set_up),
		cmocka_unit_test_setup(a_stack_with_an_unknown_end_is_kept_as_cut, set_up),
		cmocka_unit_test_setup(a_record_is_taken_from_its_released_size_up, set_up),
		cmocka_unit_test_setup(a_stack_past_a_limit_is_counted_as_lost, set_up),
		cmocka_unit_test_setup(processes_that_end_leave_nothing_behind, set_up),
		cmocka_unit_test_setup(a_file_that_is_gone_takes_its_stacks_and_names_with_it,
				       set_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

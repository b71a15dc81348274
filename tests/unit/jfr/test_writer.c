// SPDX-License-Identifier: GPL-2.0-or-later
/* The writer's own bookkeeping. What it writes is read back by the JDK in tests/host. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "jfr/chunk.h"
#include "jfr/encode.h"
#include "jfr/write/chunk_copy.h"
#include "jfr/write/constants.h"
#include "tests/unit/caps.h"

#include <cmocka.h>

#define EPOCH (1700000000 * NSEC_PER_SEC)

static struct jfr_writer *open_writer(int fd, const char *assignment)
{
	struct jfr_settings settings;
	const struct jfr_writer_options options = { .settings = &settings, .now_epoch_ns = EPOCH };
	struct jfr_writer *writer;
	struct error error;

	jfr_settings_init(&settings, JFR_PRESET_DEFAULT);
	assert_int_equal(jfr_settings_assign(&settings, assignment, &error), 0);
	assert_int_equal(jfr_writer_open(&writer, fd, &options), 0);
	assert_int_equal(jfr_writer_flush(writer, 0), 0);
	return writer;
}

static struct jfr_stack *numbered_stack(struct jfr_writer *writer, unsigned int number)
{
	struct jfr_module *module;
	struct jfr_method *method;
	struct jfr_stack *stack;
	char name[16];

	snprintf(name, sizeof(name), "n%u", number);
	module = jfr_module_get(writer, name, name, name);
	method = jfr_method_get(writer, module, name, JFR_FRAME_NATIVE);
	stack = jfr_stack_get(writer, &(struct jfr_frame){ .method = method }, 1, false);
	jfr_release(method);
	jfr_release(module);
	return stack;
}

/* The bytes that the events since the last flush take. */
static uint64_t flush_growth(struct jfr_writer *writer)
{
	struct jfr_writer_stats before, after;

	jfr_writer_stats(writer, &before);
	assert_int_equal(jfr_writer_flush(writer, 0), 0);
	jfr_writer_stats(writer, &after);
	return after.bytes - before.bytes - (JFR_CHECKPOINT_HEAD_SIZE + 1);
}

static void integers_are_encoded_as_the_jdk_does(void **state)
{
	uint8_t bytes[JFR_VARINT_MAX];

	(void)state;
	assert_int_equal(jfr_put_varint(bytes, 300) - bytes, 2);
	assert_memory_equal(bytes, "\xac\x02", 2);
	assert_int_equal(jfr_put_varint(bytes, 1ULL << 56) - bytes, 9);
	assert_memory_equal(bytes, "\x80\x80\x80\x80\x80\x80\x80\x80\x01", 9);
	assert_int_equal(jfr_put_varint(bytes, -189) - bytes, 9);
	assert_memory_equal(bytes, "\xc3\xfe\xff\xff\xff\xff\xff\xff\xff", 9);
}

static void random_text_stays_within_its_bound(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 3000; round++) {
		char text[80] = "";
		uint8_t *out;

		for (int i = 0; i < round % 80; i++)
			text[i] = (char)(hash_u64(++seed) | (round % 2 ? 0x80 : 1));
		out = mem_alloc(MEM_OUTPUT, jfr_text_bound(text));
		assert_in_range(jfr_put_text(out, text) - out, 2, jfr_text_bound(text));
		mem_free(MEM_OUTPUT, out);
	}
}

static void text_past_the_limit_is_cut(void **state)
{
	char text[JFR_TEXT_MAX + 2] = { 0 };
	uint8_t at_limit[2 * JFR_TEXT_MAX], past[2 * JFR_TEXT_MAX];
	size_t size;

	memset(text, 'x', JFR_TEXT_MAX);
	size = jfr_put_text(at_limit, text) - at_limit;
	text[JFR_TEXT_MAX] = 'y';
	assert_int_equal(jfr_put_text(past, text) - past, size);
	assert_memory_equal(past + size - JFR_TEXT_MAX, text, JFR_TEXT_MAX);
}

static void a_threshold_keeps_what_reaches_it(void **state)
{
	int fd = memfd_create("jfr", 0);
	struct jfr_writer *writer = open_writer(fd, "jfrprof.Latency#threshold=10 ms");

	(void)state;
	for (uint64_t ms = 9; ms <= 11; ms++) {
		jfr_write(writer, latency, .duration = ms * NSEC_PER_MSEC);
		assert_int_equal(flush_growth(writer) > 0, ms >= 10);
	}
	jfr_write(writer, stall, .duration = NSEC_PER_SEC); /* disabled */
	assert_int_equal(flush_growth(writer), 0);
	jfr_writer_free(writer);
	close(fd);
}

static void an_unwanted_stack_is_not_written(void **state)
{
	int fd = memfd_create("jfr", 0);
	struct jfr_writer *writer = open_writer(fd, "jdk.ExecutionSample#stackTrace=false");

	(void)state;
	jfr_write_sample(writer, 0, NULL, numbered_stack(writer, 1), 0);
	flush_growth(writer); /* the empty stack that stands in for all */
	jfr_write_sample(writer, 0, NULL, numbered_stack(writer, 2), 0);
	assert_int_equal(flush_growth(writer), 8); /* size, type, time, thread, stack (3), state */
	jfr_writer_free(writer);
	close(fd);
}

static void a_missing_frame_truncates_the_stack(void **state)
{
	int fd = memfd_create("jfr", 0);
	struct jfr_writer *writer = open_writer(fd, "Stall#enabled=true");
	struct jfr_stack *whole = numbered_stack(writer, 1);
	struct jfr_frame frames[] = { whole->frames[0], { 0 }, whole->frames[0] };

	(void)state;
	assert_ptr_equal(jfr_stack_get(writer, frames, 1, false), whole);
	assert_ptr_equal(jfr_stack_get(writer, frames, 3, false),
			 jfr_stack_get(writer, frames, 1, true));
	assert_ptr_not_equal(jfr_stack_get(writer, frames, 1, true), whole);
	jfr_writer_free(writer);
	close(fd);
}

static void a_variant_differs_from_its_base_by_the_leafs_offset(void **state)
{
	int fd = memfd_create("jfr", 0);
	struct jfr_writer *writer = open_writer(fd, "Stall#enabled=true");
	struct jfr_stack *base = numbered_stack(writer, 1);
	struct jfr_stack *variant = jfr_stack_get_variant(writer, base, 8);

	assert_ptr_equal(jfr_stack_get_variant(writer, base, 0), base);
	assert_ptr_equal(jfr_stack_get_variant(writer, base, 8), variant);
	assert_ptr_not_equal(jfr_stack_get_variant(writer, base, 9), variant);
	assert_ptr_equal(jfr_stack_frames(variant), base->frames);
	assert_int_equal(jfr_stack_depth(variant), 1);
	jfr_writer_free(writer);
	close(fd);
}

static void ever_new_constants_take_bounded_memory_and_held_ones_stay(void **state)
{
	int fd = open("/dev/null", O_WRONLY);
	struct jfr_writer *writer = open_writer(fd, "Stall#enabled=true");
	struct jfr_stack *pinned = numbered_stack(writer, 0);

	(void)state;
	for (unsigned int i = 1; i <= 120000; i++) {
		struct jfr_thread *thread = jfr_thread_get(writer, i, "t", i, "p");
		struct jfr_stack *stack = numbered_stack(writer, i);

		jfr_write_sample(writer, i, thread, stack, 0);
		jfr_release(thread);
		jfr_release(stack);
		if (i % 2000 == 0)
			assert_int_equal(jfr_writer_rotate(writer, fd, i), 0);
	}
	/* Keeping them all would take over 30 MiB. */
	assert_in_range(mem_usage(MEM_CONSTANT_POOLS).peak, 1, 6 << 20);
	assert_ptr_equal(numbered_stack(writer, 0), pinned);
	jfr_writer_free(writer);
	assert_int_equal(mem_usage(MEM_CONSTANT_POOLS).bytes + mem_usage(MEM_OUTPUT).bytes, 0);
	close(fd);
}

static struct jfr_copy copy_of(int fd, off_t *intact)
{
	struct jfr_copy copy = { .fd = open("/dev/null", O_WRONLY) };

	assert_int_equal(jfr_copy_chunks(&copy, fd, intact), 0);
	close(copy.fd);
	return copy;
}

static void a_step_of_the_wall_clock_asks_for_a_chunk_that_follows_it(void **state)
{
	int fd = memfd_create("jfr", 0);
	struct jfr_writer *writer = open_writer(fd, "Stall#enabled=true");
	off_t intact;

	(void)state;
	jfr_writer_set_wall_clock(writer, 10, EPOCH + NSEC_PER_SEC / 2);
	assert_false(jfr_writer_wants_new_chunk(writer));
	for (int64_t hours = 1; hours >= -1; hours--) {
		uint64_t epoch_ns = EPOCH + (uint64_t)hours * 3600 * NSEC_PER_SEC;

		jfr_writer_set_wall_clock(writer, 10, epoch_ns + 10);
		assert_true(jfr_writer_wants_new_chunk(writer));
		assert_int_equal(jfr_writer_rotate(writer, fd, 30), 0);
		assert_int_equal(jfr_writer_flush(writer, 30), 0);
		assert_int_equal(copy_of(fd, &intact).last.start_epoch_ns, epoch_ns + 30);
	}
	jfr_writer_free(writer);
	close(fd);
}

static void any_changed_byte_of_a_flush_ends_the_copy_before_it(void **state)
{
	int fd = memfd_create("jfr", 0);
	struct jfr_writer *writer = open_writer(fd, "Stall#enabled=true");
	off_t intact, first = copy_of(fd, &intact).size, size;

	(void)state;
	jfr_write_sample(writer, 5, jfr_thread_get(writer, 1, "t", 1, "p"),
			 numbered_stack(writer, 1), 0);
	assert_int_equal(jfr_writer_finish(writer, 9), 0);
	size = lseek(fd, 0, SEEK_END);
	for (off_t at = first; at < size; at++) {
		uint8_t byte;

		assert_int_equal(pread(fd, &byte, 1, at), 1);
		assert_int_equal(jfr_write_fully(fd, &(uint8_t){ ~byte }, 1, at), 0);
		assert_int_equal(copy_of(fd, &intact).size, first);
		assert_int_equal(intact, first);
		assert_int_equal(jfr_write_fully(fd, &byte, 1, at), 0);
	}
	assert_int_equal(copy_of(fd, &intact).size, size);
	jfr_writer_free(writer);
	close(fd);
}

/* Appends a flush of @size bytes, with a good checksum, whose one event fills most of it. */
static void append_flush(int fd, size_t size)
{
	size_t checkpoint = size - JFR_CHECKPOINT_HEAD_SIZE - 1;
	uint8_t *flush = mem_calloc(MEM_OUTPUT, 1, size);

	*jfr_put_padded(flush, checkpoint, JFR_SIZE_WIDTH) = jfr_event_type_id(JFR_STALL);
	jfr_segment_seal(&(struct jfr_chunk_header){ 0 }, flush, checkpoint, size, 0);
	assert_int_equal(jfr_write_fully(fd, flush, size, lseek(fd, 0, SEEK_END)), 0);
	mem_free(MEM_OUTPUT, flush);
}

static void a_flush_past_the_limit_ends_the_copy_before_it(void **state)
{
	int fd = memfd_create("jfr", 0);
	struct jfr_writer *writer;
	off_t within, intact;

	writer = open_writer(fd, "Stall#enabled=true");
	assert_int_equal(jfr_writer_finish(writer, 0), 0);
	jfr_writer_free(writer);
	append_flush(fd, JFR_MAX_SEGMENT_BYTES);
	within = lseek(fd, 0, SEEK_END);
	append_flush(fd, JFR_MAX_SEGMENT_BYTES + 1);
	assert_int_equal(copy_of(fd, &intact).size, within);
	assert_int_equal(intact, within);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(integers_are_encoded_as_the_jdk_does),
		cmocka_unit_test(random_text_stays_within_its_bound),
		cmocka_unit_test(text_past_the_limit_is_cut),
		cmocka_unit_test(a_threshold_keeps_what_reaches_it),
		cmocka_unit_test(an_unwanted_stack_is_not_written),
		cmocka_unit_test(a_missing_frame_truncates_the_stack),
		cmocka_unit_test(a_variant_differs_from_its_base_by_the_leafs_offset),
		cmocka_unit_test(ever_new_constants_take_bounded_memory_and_held_ones_stay),
		cmocka_unit_test(a_step_of_the_wall_clock_asks_for_a_chunk_that_follows_it),
		cmocka_unit_test(any_changed_byte_of_a_flush_ends_the_copy_before_it),
		cmocka_unit_test_setup(a_flush_past_the_limit_ends_the_copy_before_it,
				       cap_resources),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* The parser on chunks that no writer of ours would make: odd encodings, and those past a limit. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/macros.h"
#include "jfr/read/parser.h"
#include "tests/unit/caps.h"

#define HEADER_BYTES 68
#define START_NS 5000000000
#define START_TICKS 1000
#define TICKS_PER_SECOND 1000

enum type_id {
	METADATA,
	CHECKPOINT,
	EVENT,
	INT,
	LONG,
	STRING,
	OTHER
};

/* The chunk under construction, and what became of it. */
static struct {
	struct intern strings;
	struct buffer classes, events;
	unsigned int class_count;
	int fd;
	struct jfr_parser *parser;
} chunk;

static void put_number(struct buffer *buffer, uint64_t number)
{
	for (int i = 0; i < 8 && number >= 0x80; i++, number >>= 7)
		buffer_append(buffer, &(uint8_t){ number | 0x80 }, 1);
	buffer_append(buffer, &(uint8_t){ number }, 1);
}

static void put_word(const char *word)
{
	put_number(&chunk.classes, intern_add(&chunk.strings, word, strlen(word), NULL) - 1);
}

/* An element of the metadata, as "tag key value...". Its @children must follow. */
static void element(unsigned int children, const char *format, ...)
{
	char text[128], *rest = text;
	unsigned int blanks = 0;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (const char *c = text; *c; c++)
		blanks += *c == ' ';
	chunk.class_count += !strncmp(text, "class", 5);
	put_word(strsep(&rest, " "));
	put_number(&chunk.classes, blanks / 2);
	while (rest)
		put_word(strsep(&rest, " "));
	put_number(&chunk.classes, children);
}

static void add_event(enum type_id type, const void *body, size_t size)
{
	uint32_t whole = 4 + 1 + size;
	uint8_t framing[] = { whole | 0x80, whole >> 7 | 0x80, whole >> 14 | 0x80, whole >> 21,
			      type };

	buffer_append(&chunk.events, framing, sizeof(framing));
	buffer_append(&chunk.events, body, size);
}

#define ADD_EVENT(type, literal) add_event(type, literal, sizeof(literal) - 1)

static int set_up(void **state)
{
	memset(&chunk, 0, sizeof(chunk));
	chunk.strings = INTERN_INIT(MEM_REPORT);
	chunk.classes = chunk.events = BUFFER_INIT(MEM_REPORT);
	chunk.fd = memfd_create("chunk", 0);
	intern_add(&chunk.strings, "root", 4, NULL);
	element(0, "class name int id %d", INT);
	element(0, "class name long id %d", LONG);
	element(0, "class name java.lang.String id %d", STRING);
	return cap_resources(state);
}

static int tear_down(void **state)
{
	jfr_parser_free(chunk.parser);
	intern_free(&chunk.strings);
	buffer_free(&chunk.classes);
	buffer_free(&chunk.events);
	return close(chunk.fd);
}

static void add_metadata(void)
{
	struct buffer body = BUFFER_INIT(MEM_REPORT);

	buffer_append(&body, "\0\0\0", 3);
	put_number(&body, intern_count(&chunk.strings));
	for (uint32_t id = 1; id <= intern_count(&chunk.strings); id++)
		buffer_printf(&body, "\3%c%s", (int)intern_key_size(&chunk.strings, id),
			      (const char *)intern_key(&chunk.strings, id));
	buffer_append(&body, "\0\0", 2); /* the root, which has no attributes */
	put_number(&body, chunk.class_count);
	buffer_append(&body, chunk.classes.data, chunk.classes.size);
	add_event(METADATA, body.data, body.size);
	buffer_free(&body);
}

/* Finishes and parses the chunk. Returns what the parser found wrong with it, or "". */
static const char *parse(void)
{
	uint64_t metadata_offset = HEADER_BYTES + chunk.events.size, size;
	struct jfr_parsed_chunk parsed;

	add_metadata();
	size = HEADER_BYTES + chunk.events.size;
	{
		uint64_t header[9] = { 0x464c520000020001, size, 0,	      metadata_offset,
				       START_NS,	   0,	 START_TICKS, TICKS_PER_SECOND };

		for (size_t i = 0; i < ARRAY_SIZE(header); i++)
			header[i] = htobe64(header[i]);
		assert_int_equal(write(chunk.fd, header, HEADER_BYTES), HEADER_BYTES);
	}
	assert_int_equal(write(chunk.fd, chunk.events.data, chunk.events.size), chunk.events.size);
	chunk.parser = jfr_parser_new(chunk.fd, size);
	assert_int_equal(jfr_parser_next_chunk(chunk.parser, &parsed), 1);
	return parsed.damage ? parsed.damage : "";
}

static int walk(int (*handle)(void *context, const struct jfr_item *event), void *context)
{
	return jfr_parser_walk(chunk.parser, &(struct jfr_subscription){ "Event", handle }, 1,
			       context);
}

static int collect_text(void *all, const struct jfr_item *event)
{
	char text[8];

	return buffer_printf(all, "%s|", jfr_item_string(event, "text", text, sizeof(text)));
}

static void every_string_encoding_reads_as_utf8(void **state)
{
	struct buffer all = BUFFER_INIT(MEM_REPORT);

	element(1, "class name Event id %d", EVENT);
	element(0, "field name text class %d", STRING);
	ADD_EVENT(EVENT, "\0");
	ADD_EVENT(EVENT, "\1");
	ADD_EVENT(EVENT, "\2\7"); /* from the pool, which comes later */
	ADD_EVENT(EVENT, "\2\6"); /* a key that nothing defines */
	ADD_EVENT(EVENT, "\3\12too long!!");
	ADD_EVENT(EVENT, "\4\3x\xbd\xb0\x03\xa5\xba\x03"); /* UTF-16 with a surrogate pair */
	ADD_EVENT(EVENT, "\5\4\xe9\xe9\xe9\xe9");	   /* the last does not fit whole */
	ADD_EVENT(CHECKPOINT, "\0\0\0\0\1\5\2\7\3\5first\7\3\5again");
	assert_string_equal(parse(), "");
	assert_int_equal(walk(collect_text, &all), 0);
	assert_string_equal(all.data, "||first||too lon|x\U0001f525|ééé|");
	buffer_free(&all);
}

static int check_numbers(void *seen, const struct jfr_item *event)
{
	assert_int_equal(jfr_item_integer(event, "small"), -1);
	assert_int_equal(jfr_item_integer(event, "large"), -189);
	assert_int_equal(jfr_item_time(event, "ticks"), START_NS - 995 * NSEC_PER_MSEC);
	assert_int_equal(jfr_item_span(event, "ticks"), 5 * NSEC_PER_MSEC);
	assert_int_equal(jfr_item_span(event, "seconds"), (INT64_C(1) << 62) - 1);
	assert_int_equal(jfr_item_integer(event, "absent"), 0);
	++*(int *)seen;
	return 0;
}

static void numbers_keep_sign_and_unit_and_times_are_clamped(void **state)
{
	int seen = 0;

	element(4, "class name Event id %d", EVENT);
	element(0, "field name small class %d", INT);
	element(0, "field name large class %d", LONG);
	element(1, "field name ticks class %d", LONG);
	element(0, "annotation value TICKS");
	element(1, "field name seconds class %d", LONG);
	element(0, "annotation value SECONDS");
	ADD_EVENT(EVENT, "\xff\xff\xff\xff\x0f"
			 "\xc3\xfe\xff\xff\xff\xff\xff\xff\xff"
			 "\x85\x80\x00"
			 "\xff\xff\xff\xff\xff\xff\xff\xff\x7f");
	assert_string_equal(parse(), "");
	assert_int_equal(walk(check_numbers, &seen), 0);
	assert_int_equal(seen, 1);
}

static void type_that_contains_itself_is_refused(void **state)
{
	element(1, "class name Event id %d", EVENT);
	element(0, "field name self class %d", EVENT);
	ADD_EVENT(EVENT, "\0");
	assert_string_equal(parse(), "the chunk's nesting exceeds the limit of 16 levels");
}

static void values_of_no_bytes_are_refused(void **state)
{
	element(0, "class name Nothing id %d", OTHER);
	element(1, "class name Event id %d", EVENT);
	element(0, "field name all class %d dimension 1", OTHER);
	ADD_EVENT(EVENT, "\2..");
	assert_string_equal(parse(), "the chunk's events are damaged");
}

static void array_longer_than_its_event_is_refused(void **state)
{
	element(1, "class name Event id %d", EVENT);
	element(0, "field name all class %d dimension 1", INT);
	ADD_EVENT(EVENT, "\xff\xff\xff\xff\xff\xff\xff\xff\x7f\1");
	assert_string_equal(parse(), "the chunk's events are damaged");
}

static void slack_with_undeclared_types_is_taken_for_damage(void **state)
{
	element(1, "class name Event id %d", EVENT);
	element(0, "field name small class %d", INT);
	ADD_EVENT(EVENT, "\1slack");
	ADD_EVENT(OTHER, "");
	assert_string_equal(parse(), "the chunk's events are damaged");
}

static void deep_metadata_is_refused(void **state)
{
	element(1, "class name Event id %d", EVENT);
	for (int left = JFR_PARSER_MAX_NESTING; left--;)
		element(left > 0, "annotation");
	assert_string_equal(parse(), "the chunk's nesting exceeds the limit of 16 levels");
}

static void oversized_event_is_refused_unread(void **state)
{
	size_t size = (JFR_PARSER_MAX_EVENT_MIB << 20) + 1;
	void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	element(1, "class name Event id %d", EVENT);
	element(0, "field name small class %d", INT);
	add_event(EVENT, zeros, size);
	munmap(zeros, size);
	assert_string_equal(parse(), "an event exceeds the limit of 16 MiB");
	buffer_free(&chunk.events);
	assert_in_range(mem_usage(MEM_REPORT).bytes, 0, 1 << 20);
}

static int read_past_array(void *context, const struct jfr_item *event)
{
	struct jfr_item other = jfr_item_field(event, "other");

	return jfr_item_integer(&other, "last");
}

static void events_that_all_name_one_huge_constant_end_the_walk(void **state)
{
	static uint8_t pool[100000] =
		"\0\0\0\0\1\6\1\1\x94\x8d\x06"; /* 99,988 zeros, and one more */

	element(2, "class name Other id %d", OTHER);
	element(0, "field name all class %d dimension 1", INT);
	element(0, "field name last class %d", INT);
	element(1, "class name Event id %d", EVENT);
	element(0, "field name other class %d constantPool true", OTHER);
	add_event(CHECKPOINT, pool, sizeof(pool));
	for (int i = 0; i < 5000; i++)
		ADD_EVENT(EVENT, "\1");
	assert_string_equal(parse(), "");
	assert_int_equal(walk(read_past_array, NULL), -E2BIG);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(every_string_encoding_reads_as_utf8),
		CASE(numbers_keep_sign_and_unit_and_times_are_clamped),
		CASE(type_that_contains_itself_is_refused),
		CASE(values_of_no_bytes_are_refused),
		CASE(array_longer_than_its_event_is_refused),
		CASE(slack_with_undeclared_types_is_taken_for_damage),
		CASE(deep_metadata_is_refused),
		CASE(oversized_event_is_refused_unread),
		CASE(events_that_all_name_one_huge_constant_end_the_walk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

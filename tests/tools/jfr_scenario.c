// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes recordings with known contents through the writer, for the JDK to read back.
 *
 *	jfr_scenario NAME FILE
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/macros.h"
#include "jfr/write/writer.h"

#define START (5000 * NSEC_PER_SEC)
#define START_EPOCH (1700000000 * NSEC_PER_SEC)

static struct jfr_writer *writer;
static int fd;
static uint64_t now = START;

static void expect(bool condition, const char *what)
{
	if (!condition) {
		fprintf(stderr, "jfr_scenario: expected %s\n", what);
		exit(EXIT_FAILURE);
	}
}

static struct jfr_stack *stack_at(const char *module_name, const char *leaf, uint64_t leaf_address)
{
	struct jfr_module *module = jfr_module_get(writer, module_name, "/usr/bin/app", "c0ffee");
	struct jfr_frame frames[] = {
		{ .method =
			  jfr_method_get_at(writer, module, leaf, JFR_FRAME_NATIVE, leaf_address) },
		{ .method = jfr_method_get(writer, module, "main", JFR_FRAME_NATIVE) }
	};
	struct jfr_stack *stack = jfr_stack_get(writer, frames, ARRAY_SIZE(frames), false);

	jfr_release(frames[0].method);
	jfr_release(frames[1].method);
	jfr_release(module);
	return stack;
}

static struct jfr_stack *stack_of(const char *module_name, const char *leaf)
{
	return stack_at(module_name, leaf, 0);
}

/* A sample whose thread and leaf bear one name, so that a reader can tell if a key went wrong. */
static void sample(const char *name, uint32_t tid)
{
	struct jfr_thread *thread = jfr_thread_get(writer, tid, name, 100, "app");
	struct jfr_stack *stack = stack_of("app", name);

	jfr_write_sample(writer, now += NSEC_PER_MSEC, thread, stack, 0);
	jfr_release(thread);
	jfr_release(stack);
}

static void nothing(void)
{
}

static void every_event(void)
{
	static const struct jfr_old_object object = { 0xabc0, "malloc" };
	struct jfr_thread *thread = jfr_thread_get(writer, 101, "worker", 100, "app");
	struct jfr_stack *stack =
		jfr_stack_get_variant(writer, stack_at("app", "work", 0x401000), 0x123);

	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		const struct jfr_event_info *info = &jfr_event_table[event];
		union {
			uint64_t number;
			double fraction;
			const void *pointer;
		} members[16];

		if (event == JFR_MODULE || event == JFR_FUNCTION || event == JFR_LEAF_OFFSETS ||
		    event == JFR_ACTIVE_SETTING)
			continue; /* the writer's own */
		for (size_t i = 0; i < info->field_count; i++) {
			switch (info->fields[i].kind) {
			case JFR_KIND_TIME:
			case JFR_KIND_DATE:
				members[i].number = START + NSEC_PER_SEC;
				break;
			case JFR_KIND_DURATION:
			case JFR_KIND_LIMIT:
				members[i].number = 30 * NSEC_PER_MSEC;
				break;
			case JFR_KIND_PERCENT:
				members[i].fraction = 0.25;
				break;
			case JFR_KIND_STRING:
			case JFR_KIND_CLASS:
				members[i].pointer = info->fields[i].name;
				break;
			case JFR_KIND_THREAD:
				members[i].pointer = thread;
				break;
			case JFR_KIND_STACK:
				members[i].pointer = stack;
				break;
			case JFR_KIND_OLD_OBJECT:
				members[i].pointer = &object;
				break;
			default:
				members[i].number = 1000 + i;
			}
		}
		jfr_write_event(writer, event, members);
	}
	now += 2 * NSEC_PER_SEC;
}

static void odd_names(void)
{
	static const char *const names[] = {
		"caf\xc3\xa9",
		"\xf0\x9f\x98\x80",
		"\xed\xa0\x80",
		"\xef\xbf\xbf",
		"cut\xe6\x97",
		"<a&b>\"'\\]]>",
		"[u8; 4]",
		"[vdso]",
		"[",
		"",
	};
	static char bytes[256], endless[100000];

	for (int i = 0; i < 255; i++)
		bytes[i] = (char)(i + 1);
	memset(endless, 0x80, sizeof(endless) - 1);
	for (size_t i = 0; i < ARRAY_SIZE(names) + 2; i++) {
		const char *name = i < ARRAY_SIZE(names) ? names[i] : i % 2 ? endless : bytes;

		jfr_write(writer, latency, .time = now++, .name = name,
			  .stack = stack_of(name, name),
			  .thread = jfr_thread_get(writer, 1 + i, name, 1, name));
	}
}

/* Thread ids are reused under new names, constants are evicted, and keys start afresh. */
static void churn(void)
{
	struct jfr_thread *old_thread = jfr_thread_get(writer, 7, "pinned", 100, "app");
	struct jfr_stack *old_stack = stack_of("app", "pinned");
	char name[32];

	for (int chunk = 0; chunk < 12; chunk++) {
		for (int i = 0; i < 20; i++) {
			snprintf(name, sizeof(name), "f%d_%d", chunk, i);
			sample(name, 1 + i);
			sample("steady", 50);
		}
		for (int i = 0; i < 20000; i++) {
			snprintf(name, sizeof(name), "unused%d", i);
			jfr_release(stack_of("app", name));
		}
		if (chunk % 5 == 1)
			jfr_write_sample(writer, now, old_thread, old_stack, 0);
		expect(!jfr_writer_rotate(writer, fd, now), "a rotation");
	}
}

static void limit_file_size(rlim_t bytes)
{
	signal(SIGXFSZ, SIG_IGN);
	expect(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){ bytes, RLIM_INFINITY }), "a size limit");
}

/* Ten samples reach the file; then the disk is full in the middle of a write. */
static void fill_disk(void)
{
	struct jfr_writer_stats stats;

	for (int i = 0; i < 10; i++)
		sample("before", 1);
	expect(!jfr_writer_flush(writer, now), "a flush");
	jfr_writer_stats(writer, &stats);
	limit_file_size(stats.bytes + 1000);
	for (int i = 0; i < 200000; i++)
		sample("during", 2);
	expect(jfr_writer_flush(writer, now) < 0, "a failed flush");
}

static void disk_stays_full(void)
{
	fill_disk();
	exit(EXIT_SUCCESS);
}

static void disk_recovers(void)
{
	fill_disk();
	expect(jfr_writer_rotate(writer, fd, now) < 0, "a failed rotation");
	sample("during", 2);
	limit_file_size(RLIM_INFINITY);
	sample("after", 3);
}

static void repeating(void)
{
	static const char *const names[] = { "parse", "plan", "run", "commit" };

	for (int i = 0; i < 30000; i++) {
		sample(names[i % ARRAY_SIZE(names)], 4000);
		if (i % 1000 == 999)
			expect(!jfr_writer_flush(writer, now), "a flush");
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*write)(void);
	} scenarios[] = {
		{ "nothing", nothing },
		{ "every-event", every_event },
		{ "odd-names", odd_names },
		{ "churn", churn },
		{ "disk-stays-full", disk_stays_full },
		{ "disk-recovers", disk_recovers },
		{ "repeating", repeating },
	};
	struct jfr_settings settings;
	struct jfr_writer_options options = {
		.settings = &settings, .now = START, .now_epoch_ns = START_EPOCH, .key_limit = 70
	};
	void (*write_scenario)(void) = NULL;

	expect(argc == 3, "NAME FILE");
	for (size_t i = 0; i < ARRAY_SIZE(scenarios); i++)
		if (!strcmp(scenarios[i].name, argv[1]))
			write_scenario = scenarios[i].write;
	if (!write_scenario) {
		fprintf(stderr, "jfr_scenario: there is no scenario '%s'\n", argv[1]);
		return EXIT_FAILURE;
	}
	jfr_settings_init(&settings, JFR_PRESET_PROFILE);
	settings.event[JFR_CPU_TIME_SAMPLE].enabled = write_scenario == every_event;
	fd = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0600);
	expect(fd >= 0 && !jfr_writer_open(&writer, fd, &options), "a writable file");
	write_scenario();
	expect(!jfr_writer_finish(writer, now), "the last flush");
	jfr_writer_free(writer);
	return EXIT_SUCCESS;
}

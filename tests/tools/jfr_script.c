// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes the recording that a script on standard input describes; tests/host/scripted.py writes
 * the scripts.
 *
 *	jfr_script FILE EPOCH_SECONDS [EVENT#SETTING=VALUE]...
 *
 * Words are parted by blanks and may hold %XX. Times are ns after the start. Threads and stacks
 * are numbered from 0 as they are defined.
 *
 *	thread TID NAME PID PROCESS
 *	stack TRUNCATED [MODULE BUILD_ID FUNCTION FRAME_TYPE[@START+OFFSET]]...	(leaf first)
 *	event NAME [FIELD VALUE]...
 *	clock NS	(how far the wall clock is set from where it began)
 *	rotate TIME
 *	flush TIME
 *	finish TIME	(without it, the recorder dies)
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "jfr/write/writer.h"

#define START (5000 * NSEC_PER_SEC)
#define MAX_DEPTH 1024
#define MAX_FIELDS 32

static struct jfr_writer *writer;
static ARRAY(void *) threads, stacks;
static char *rest_of_line;

static char *next_word(void)
{
	char *word = strsep(&rest_of_line, " "), *out = word;

	if (!word)
		errx(EXIT_FAILURE, "a line ends too early");
	for (const char *in = word; *in; in++, out++)
		if (*in != '%')
			*out = *in;
		else if (sscanf(in + 1, "%2hhx", (unsigned char *)out) == 1)
			in += 2;
	*out = '\0';
	return word;
}

static int64_t next_number(void)
{
	return strtoll(next_word(), NULL, 10);
}

static void define_thread(void)
{
	uint32_t tid = next_number();
	const char *name = next_word();
	uint32_t pid = next_number();

	*array_push(&threads, MEM_REPORT) = jfr_thread_get(writer, tid, name, pid, next_word());
}

static void define_stack(void)
{
	struct jfr_frame frames[MAX_DEPTH];
	bool truncated = next_number();
	uint32_t leaf_offset;
	size_t depth = 0;

	while (rest_of_line && depth < MAX_DEPTH) {
		const char *path = next_word(), *build_id = next_word(), *name = next_word();
		struct jfr_module *module = jfr_module_get(writer, basename(path),
							   *path == '/' ? path : NULL, build_id);
		char *place;
		enum jfr_frame_type type = strtol(next_word(), &place, 10);
		uint64_t address = *place ? strtoull(place + 1, &place, 16) : 0;

		frames[depth++] = (struct jfr_frame){
			.method = jfr_method_get_at(writer, module, name, type, address),
			.offset = *place ? strtoul(place + 1, NULL, 16) : 0,
		};
	}
	leaf_offset = depth ? frames[0].offset : 0;
	frames[0].offset = 0;
	*array_push(&stacks, MEM_REPORT) = jfr_stack_get_variant(
		writer, jfr_stack_get(writer, frames, depth, truncated), leaf_offset);
}

union member {
	int64_t number;
	const void *pointer;
};

static union member next_member(enum jfr_field_kind kind)
{
	switch (kind) {
	case JFR_KIND_TIME:
	case JFR_KIND_DATE:
		return (union member){ .number = START + next_number() };
	case JFR_KIND_STRING:
	case JFR_KIND_CLASS:
		return (union member){ .pointer = next_word() };
	case JFR_KIND_THREAD:
		return (union member){ .pointer = threads.items[next_number()] };
	case JFR_KIND_STACK:
		return (union member){ .pointer = stacks.items[next_number()] };
	default:
		return (union member){ .number = next_number() };
	}
}

static void write_event(void)
{
	const struct jfr_event_info *info = jfr_event_table;
	union member members[MAX_FIELDS] = { 0 };
	const char *name = next_word();

	while (strcmp(info->name, name))
		if (++info == jfr_event_table + JFR_EVENT_COUNT)
			errx(EXIT_FAILURE, "there is no event %s", name);
	while (rest_of_line) {
		const char *field = next_word();
		size_t i = 0;

		while (strcmp(info->fields[i].name, field))
			if (++i == info->field_count)
				errx(EXIT_FAILURE, "%s has no field %s", name, field);
		members[i] = next_member(info->fields[i].kind);
	}
	jfr_write_event(writer, info - jfr_event_table, members);
}

static int run_line(int fd, uint64_t epoch_ns)
{
	const char *command = next_word();

	if (!strcmp(command, "rotate"))
		return jfr_writer_rotate(writer, fd, START + next_number());
	if (!strcmp(command, "flush"))
		return jfr_writer_flush(writer, START + next_number());
	if (!strcmp(command, "finish"))
		return jfr_writer_finish(writer, START + next_number());
	if (!strcmp(command, "clock"))
		jfr_writer_set_wall_clock(writer, START, epoch_ns + next_number());
	else if (!strcmp(command, "thread"))
		define_thread();
	else if (!strcmp(command, "stack"))
		define_stack();
	else
		write_event();
	return 0;
}

int main(int argc, char **argv)
{
	struct jfr_settings settings;
	struct jfr_writer_options options = { .settings = &settings, .now = START };
	struct error error;
	char *line = NULL;
	size_t size = 0;
	int fd;

	if (argc < 3)
		errx(EXIT_FAILURE, "usage: jfr_script FILE EPOCH_SECONDS [EVENT#SETTING=VALUE]...");
	options.now_epoch_ns = strtoull(argv[2], NULL, 10) * NSEC_PER_SEC;
	jfr_settings_init(&settings, JFR_PRESET_PROFILE);
	for (int i = 3; i < argc; i++)
		if (jfr_settings_assign(&settings, argv[i], &error))
			errx(EXIT_FAILURE, "%s", error.text);
	fd = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);
	if (fd < 0 || jfr_writer_open(&writer, fd, &options))
		err(EXIT_FAILURE, "%s", argv[1]);
	while (getline(&line, &size, stdin) > 0) {
		line[strcspn(line, "\n")] = '\0';
		rest_of_line = line;
		if (run_line(fd, options.now_epoch_ns))
			errx(EXIT_FAILURE, "cannot write %s", argv[1]);
	}
	free(line);
	return EXIT_SUCCESS;
}

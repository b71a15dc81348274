// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fills a repository as a recorder does, but on a clock of its own and as fast as it can, so that
 * a kill at any moment is likely to hit a flush, a rotation or a trim.
 *
 *	fill_repository DIR RUN SECONDS MAX_AGE MAX_SIZE [SECOND:ACTION]...
 *
 * Run n begins 1000 n seconds after the first. Each second has ten samples whose thread and leaf
 * are both named "runRUN_SECOND", and one in "shared". The second's number is printed once it is
 * flushed. If DIR ends in ".jfr", it is one file instead, as "record" writes it.
 *
 * Just before a second's flush, the ACTION "run=N" sets the wall clock to that of run N, "burst=N"
 * adds N scopes, and anything else is a shell command. Faults in the calls that change files are
 * planted through the environment; see write_faults.h.
 */
/* Build with: -Wl,--wrap=pwrite,--wrap=ftruncate,--wrap=renameat,--wrap=unlinkat,--wrap=openat,--wrap=fsync,--wrap=fstatvfs */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "store/repository.h"
#include "tests/tools/write_faults.h"

#define FIRST_EPOCH (1700000000 * NSEC_PER_SEC)
#define START NSEC_PER_SEC

static struct repository *repository; /* NULL for one file */
static int fd, run;
static char **actions;

static void warn(void *context, const char *text)
{
	(void)context;
	fprintf(stderr, "%s\n", text);
}

static void sample(struct jfr_writer *writer, uint64_t time, const char *name)
{
	struct jfr_module *module = jfr_module_get(writer, "app", "/usr/bin/app", "c0ffee");
	struct jfr_method *method = jfr_method_get(writer, module, name, JFR_FRAME_NATIVE);
	struct jfr_stack *stack =
		jfr_stack_get(writer, &(struct jfr_frame){ .method = method }, 1, false);
	struct jfr_thread *thread = jfr_thread_get(writer, 42, name, 42, "app");

	jfr_write_sample(writer, time, thread, stack, 0);
	jfr_release(thread);
	jfr_release(stack);
	jfr_release(method);
	jfr_release(module);
}

static uint64_t wall_clock(uint64_t now)
{
	return FIRST_EPOCH + run * (int64_t)(1000 * NSEC_PER_SEC) + (now - START);
}

static void describe_recorder(struct jfr_writer *writer, uint64_t now, void *context)
{
	(void)context;
	jfr_write(writer, recording_info, .time = now, .version = JFRPROF_VERSION);
	jfr_write(writer, active_recording, .time = now, .id = getpid(), .start = START);
}

static void act(struct jfr_writer *writer, int second, uint64_t now)
{
	for (char **each = actions; *each; each++) {
		const char *action = strchr(*each, ':') + 1;
		int scopes;

		if (atoi(*each) != second || sscanf(action, "run=%d", &run) == 1)
			continue;
		if (sscanf(action, "burst=%d", &scopes) == 1)
			while (scopes--)
				jfr_write(writer, latency, .time = now, .name = "burst");
		else if (system(action))
			exit(EXIT_FAILURE);
	}
}

static int flush(struct jfr_writer *writer, int second, uint64_t now, bool last)
{
	jfr_writer_set_wall_clock(writer, now, wall_clock(now));
	if (repository)
		return repository_flush(repository, writer, now, last);
	if (last)
		return jfr_writer_finish(writer, now);
	if (second % 2 || jfr_writer_wants_new_chunk(writer))
		return jfr_writer_rotate(writer, fd, now);
	return jfr_writer_flush(writer, now);
}

static void fill(struct jfr_writer *writer, int seconds)
{
	for (int second = 0; second < seconds; second++) {
		uint64_t start = START + second * NSEC_PER_SEC, end = start + NSEC_PER_SEC;
		char name[32];

		snprintf(name, sizeof(name), "run%d_%d", run, second);
		for (int i = 0; i < 10; i++)
			sample(writer, start + i * NSEC_PER_SEC / 10 + NSEC_PER_USEC, name);
		sample(writer, end - NSEC_PER_USEC, "shared");
		act(writer, second, end);
		if (!flush(writer, second, end, second == seconds - 1))
			dprintf(1, "%d\n", second);
	}
}

static int open_output(char **argv, uint64_t *origin_epoch_ns, struct error *error)
{
	struct repository_options options = { .path = argv[1],
					      .chunk_duration_ns = 2 * NSEC_PER_SEC,
					      .warn = warn };
	struct repository_start start;

	if (!strcmp(strrchr(options.path, '.') ?: "", ".jfr")) {
		fd = open(options.path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
		return fd < 0 ? refuse(error, "cannot create %s", options.path) : 0;
	}
	if (jfr_parse_duration(argv[4], &options.max_age_ns, error) ||
	    jfr_parse_size(argv[5], &options.max_size, error) ||
	    repository_open(&repository, &options, &start, error))
		return -EINVAL;
	fd = start.fd;
	*origin_epoch_ns = start.origin_epoch_ns;
	return 0;
}

int main(int argc, char **argv)
{
	struct error error = {
		"usage: fill_repository DIR RUN SECONDS MAX_AGE MAX_SIZE [SECOND:ACTION]..."
	};
	struct jfr_writer_options writing = { .now = START, .chunk_begun = describe_recorder };
	struct jfr_settings settings;
	struct jfr_writer *writer;

	if (argc < 6 || open_output(argv, &writing.origin_epoch_ns, &error)) {
		warn(NULL, error.text);
		return EXIT_FAILURE;
	}
	run = atoi(argv[2]);
	actions = argv + 6;
	jfr_settings_init(&settings, JFR_PRESET_DEFAULT);
	writing.settings = &settings;
	writing.now_epoch_ns = wall_clock(START);
	if (jfr_writer_open(&writer, fd, &writing))
		return EXIT_FAILURE;
	fill(writer, atoi(argv[3]));
	jfr_writer_free(writer);
	repository_close(repository);
	return EXIT_SUCCESS;
}

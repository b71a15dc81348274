// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fills a repository as a recorder does, but on a clock of its own and as fast as it can, so that
 * a kill at any moment is likely to hit a flush, a rotation or a trim.
 *
 *	fill_repository DIR RUN SECONDS MAX_AGE MAX_SIZE
 *
 * Run n begins 1000 n seconds after the first. Each second has ten samples whose thread and leaf
 * are both named "runRUN_SECOND", and one in "shared". The second's number is printed once it is
 * flushed.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "store/repository.h"

#define FIRST_EPOCH (1700000000 * NSEC_PER_SEC)

static void warn(void *context, const char *text)
{
	(void)context;
	fprintf(stderr, "%s\n", text);
}

static void sample(struct jfr_writer *writer, uint64_t time, const char *name)
{
	struct jfr_module *module = jfr_module_get(writer, "app", "/usr/bin/app", "c0ffee");
	struct jfr_method *method = jfr_method_get(writer, module, name, JFR_FRAME_NATIVE);
	struct jfr_stack *stack = jfr_stack_get(writer, &method, 1, false);
	struct jfr_thread *thread = jfr_thread_get(writer, 42, name, 42, "app");

	jfr_write_sample(writer, time, thread, stack);
	jfr_release(thread);
	jfr_release(stack);
	jfr_release(method);
	jfr_release(module);
}

static void fill(struct repository *repository, struct jfr_writer *writer, int run, int seconds)
{
	for (int second = 0; second < seconds; second++) {
		uint64_t start = (1 + second) * NSEC_PER_SEC;
		char name[32];

		snprintf(name, sizeof(name), "run%d_%d", run, second);
		for (int i = 0; i < 10; i++)
			sample(writer, start + i * NSEC_PER_SEC / 10 + 1, name);
		sample(writer, start + NSEC_PER_SEC - 1, "shared");
		if (!repository_flush(repository, writer, start + NSEC_PER_SEC,
				      second == seconds - 1))
			dprintf(1, "%d\n", second);
	}
}

int main(int argc, char **argv)
{
	struct repository_options options = { .chunk_duration_ns = 2 * NSEC_PER_SEC, .warn = warn };
	struct error error = { "usage: fill_repository DIR RUN SECONDS MAX_AGE MAX_SIZE" };
	struct jfr_writer_options writing = { .now = NSEC_PER_SEC };
	struct repository *repository;
	struct repository_start start;
	struct jfr_settings settings;
	struct jfr_writer *writer;

	options.path = argv[1];
	if (argc != 6 || jfr_parse_duration(argv[4], &options.max_age_ns, &error) ||
	    jfr_parse_size(argv[5], &options.max_size, &error) ||
	    repository_open(&repository, &options, &start, &error)) {
		warn(NULL, error.text);
		return EXIT_FAILURE;
	}
	jfr_settings_init(&settings, JFR_PRESET_DEFAULT);
	writing.settings = &settings;
	writing.now_epoch_ns = FIRST_EPOCH + atoi(argv[2]) * 1000 * NSEC_PER_SEC;
	writing.origin_epoch_ns = start.origin_epoch_ns;
	writing.previous_end_epoch_ns = start.previous_end_epoch_ns;
	if (jfr_writer_open(&writer, start.fd, &writing))
		return EXIT_FAILURE;
	fill(repository, writer, atoi(argv[2]), atoi(argv[3]));
	jfr_writer_free(writer);
	repository_close(repository);
	return EXIT_SUCCESS;
}

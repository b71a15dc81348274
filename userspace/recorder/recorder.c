// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory_ceiling.h"
#include "base/message.h"
#include "recorder/loop.h"
#include "symbols/elf/debuginfod.h"

#define MMAP_THRESHOLD_BYTES (64 * 1024)

static void warn(void *recorder, const char *text)
{
	recorder_warn(recorder, "%s", text);
}

static int open_source(struct recorder *recorder, struct error *error)
{
	struct dispatcher_options dispatching = { .spawner = &recorder->spawner,
						  .warn = warn,
						  .warn_context = recorder };
	/* First, so that no reader can inherit the session. */
	int err = reader_spawner_start(&recorder->spawner, recorder->options.debuginfod);

	if (err)
		return refuse(error,
			      "cannot start the process that reads files: %s; see 'ulimit -u'",
			      strerror(-err));
	err = source_choose(&recorder->options, &recorder->source, &recorder->source_notes, error);
	if (err)
		return err;
	recorder->recorded_settings = recorder->options.settings;
	dispatching.no_python = recorder->options.no_python;
	dispatching.source = recorder->source;
	err = dispatcher_init(&recorder->dispatcher, &dispatching);
	return err ? refuse(error, "cannot set the recorder up: %s", strerror(-err)) : 0;
}

static int check_debuginfod(struct error *error)
{
	int err = debuginfod_check();

	if (err == -EDESTADDRREQ)
		return refuse(error, "--debuginfod: no server is named; set DEBUGINFOD_URLS, "
				     "and pass it on with 'sudo -E'");
	return err ? refuse(error, "--debuginfod: libdebuginfod is missing; install it") : 0;
}

static int set_up(struct recorder *recorder, struct error *error)
{
	const struct target_options *target = &recorder->options.target;
	int err = targets_init(&recorder->targets, target, error);

	if (!err && target->user)
		err = command_set_user(&recorder->command, target->user, error);
	if (!err && recorder->options.debuginfod)
		err = check_debuginfod(error);
	return err ? err : open_source(recorder, error);
}

/*
 * Loading a file takes large blocks for a moment. A fixed threshold makes malloc give them back,
 * and one arena lets the draining thread reuse what the loader has freed.
 */
static void keep_heap_small(void)
{
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
	mallopt(M_ARENA_MAX, 1);
}

int recorder_create(struct recorder **result, const struct recorder_options *options,
		    struct error *error)
{
	struct recorder *recorder = mem_calloc(MEM_RECORDER, 1, sizeof(*recorder));
	int err;

	*result = NULL;
	if (!recorder)
		return refuse(error, "out of memory");
	keep_heap_small();
	memory_ceiling_set(options->max_memory ?: MEMORY_CEILING_DEFAULT);
	recorder->options = *options;
	recorder->signals.fd = -1;
	recorder->stop_at_ns = UINT64_MAX;
	command_init(&recorder->command, options->target.command, &recorder->signals);
	recorder->command.keeps_off_terminal = options->target.keeps_off_terminal;
	err = set_up(recorder, error);
	if (err)
		recorder_destroy(recorder);
	else
		*result = recorder;
	return err;
}

static void begin_chunk(struct jfr_writer *writer, uint64_t now, void *context)
{
	struct recorder *recorder = context;

	recorder->chunk_is_new = true;
	call_features(recorder, chunk_begun, writer, now);
}

static int open_writer(struct recorder *recorder)
{
	struct jfr_writer_options options = {
		.settings = &recorder->recorded_settings,
		.origin_epoch_ns = recorder->output->origin_epoch_ns,
		.chunk_begun = begin_chunk,
		.context = recorder,
	};
	int err = source_call(recorder->source, refresh);

	if (err)
		return err;
	options.now = recorder_now(recorder);
	options.now_epoch_ns = clock_ns(CLOCK_REALTIME);
	recorder->clock_offset_ns = options.now - clock_ns(CLOCK_MONOTONIC);
	err = jfr_writer_open(&recorder->writer, recorder->output->fd, &options);
	if (!err)
		dispatcher_set_writer(&recorder->dispatcher, recorder->writer);
	return err;
}

/* The command runs only once nothing else can fail. */
static int start_targets(struct recorder *recorder, struct error *error)
{
	bool has_command = recorder->options.target.kind == TARGET_COMMAND;
	int err = has_command ? command_fork(&recorder->command, error) : 0;

	if (!err)
		err = targets_attach(&recorder->targets, recorder->source, recorder->command.pid,
				     error);
	if (!err) {
		if (*recorder->source_notes.fallback.text)
			message("%s", recorder->source_notes.fallback.text);
		if (*recorder->source_notes.left_out.text)
			recorder_warn(recorder, "%s", recorder->source_notes.left_out.text);
		for (size_t i = 0; i < recorder->targets.nr_notices; i++)
			recorder_warn(recorder, "%s", recorder->targets.notices[i].text);
		call_features(recorder, started);
	}
	if (!err && has_command)
		err = command_execute(&recorder->command, error);
	return err;
}

int recorder_start(struct recorder *recorder, struct recorder_output *output, struct error *error)
{
	int err = recorder_reconfigure(recorder, error);

	if (err)
		return err;
	recorder->output = output;
	err = signals_take_over(&recorder->signals);
	if (!err)
		err = loop_prepare(recorder);
	if (!err)
		err = open_writer(recorder);
	if (err)
		return refuse(error, "cannot start recording: %s", strerror(-err));
	return start_targets(recorder, error);
}

/* Destroys the features and frees all that the source needed. It may be repeated. */
static void close_source(struct recorder *recorder)
{
	while (recorder->features.count) {
		struct installed_feature last =
			recorder->features.items[--recorder->features.count];

		if (last.feature->destroy)
			last.feature->destroy(last.state);
	}
	if (dispatcher_free(&recorder->dispatcher) && recorder->source)
		source_call(recorder->source, close);
	recorder->source = NULL;
	reader_spawner_stop(&recorder->spawner);
	targets_free(&recorder->targets);
}

int recorder_run(struct recorder *recorder)
{
	int err = loop_run(recorder);

	close_source(recorder);
	return err;
}

void recorder_summarize(const struct recorder *recorder, struct recorder_summary *summary)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(recorder->writer, &stats);
	*summary = recorder->losses.totals;
	summary->samples = stats.samples;
	summary->samples_lost += stats.samples_lost;
	summary->other_events_lost += stats.events_lost - stats.samples_lost;
	summary->stacks = stats.stacks;
	summary->bytes = stats.bytes;
	summary->duration_ns = stats.duration_ns;
}

int recorder_wait_for_command(struct recorder *recorder)
{
	/* One that is still held back has not run, and so has no status. */
	if (!recorder->command.pid || recorder->command.socket >= 0)
		return 0;
	return command_wait(&recorder->command);
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	close_source(recorder);
	if (recorder->writer)
		jfr_writer_free(recorder->writer);
	command_free(&recorder->command);
	losses_free(&recorder->losses);
	waiters_free(&recorder->waiters);
	watches_free(&recorder->watches);
	array_free(&recorder->features, MEM_RECORDER);
	if (recorder->signals.fd >= 0)
		close(recorder->signals.fd);
	mem_free(MEM_RECORDER, recorder);
}

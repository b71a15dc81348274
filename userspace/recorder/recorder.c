// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "features/cpu.h"
#include "recorder/core.h"
#include "symbols/elf/debuginfod.h"

#define PARAMETERS "/sys/module/jfrprof/parameters/"
#define STACK_COPY_BYTES (128 * 1024)
#define MMAP_THRESHOLD_BYTES (64 * 1024)

static int refuse_rights(struct error *error)
{
	return refuse(error, "no permission to record: it takes CAP_PERFMON and CAP_SYS_PTRACE "
			     "outside any user namespace; run it with sudo");
}

static int refuse_device(int err, struct error *error)
{
	if (err == -EACCES || err == -EPERM)
		return refuse(error,
			      "cannot open " JFRPROF_DEVICE ": %s; run it with sudo, and in a "
			      "container add '--device " JFRPROF_DEVICE "'",
			      strerror(-err));
	return refuse(error,
		      "cannot open " JFRPROF_DEVICE ": %s; load the module with 'sudo modprobe "
		      "jfrprof' or 'sudo insmod jfrprof.ko', or see 'jfrprof doctor'",
		      strerror(-err));
}

static int create_session(struct recorder *recorder, struct jfrprof_create *create,
			  struct error *error)
{
	int err;

	recorder->session_fd = session_open();
	if (recorder->session_fd < 0)
		return refuse_device(recorder->session_fd, error);
	if (recorder->options.name)
		snprintf(create->name, sizeof(create->name), "%s", recorder->options.name);
	err = session_call(recorder->session_fd, JFRPROF_IOC_CREATE, create);
	if (err == -EPERM)
		return refuse_rights(error);
	if (err == -EUSERS)
		return refuse(error, "too many recordings are running; end one of those in "
				     "'jfrprof status', or raise " PARAMETERS "max_sessions");
	if (err)
		return refuse(error, "cannot create a session: %s; see 'jfrprof doctor'",
			      strerror(-err));
	if (create->out_unwind_version != JFRPROF_UNWIND_VERSION)
		return refuse(error,
			      "the loaded module takes unwind tables of version %u, not %u; "
			      "load the module that came with jfrprof " JFRPROF_VERSION,
			      create->out_unwind_version, JFRPROF_UNWIND_VERSION);
	recorder->session_id = create->out_session_id;
	return 0;
}

static int open_session(struct recorder *recorder, struct error *error)
{
	struct jfrprof_create create = { .size = sizeof(create),
					 .stack_copy_bytes = STACK_COPY_BYTES };
	struct dispatcher_options dispatching = {
		.may_download = recorder->options.debuginfod,
		.now_ns = &recorder->status.out_now_ns,
	};
	int err = create_session(recorder, &create, error);

	if (err)
		return err;
	dispatching.session_fd = recorder->session_fd;
	dispatching.max_depth = create.out_max_depth;
	err = recorder_read_status(recorder);
	if (!err)
		err = dispatcher_init(&recorder->dispatcher, &dispatching);
	if (!err)
		err = rings_init(&recorder->rings, create.out_nr_cpus, create.out_ring_bytes);
	if (!err)
		err = rings_map_new(&recorder->rings, recorder->session_fd);
	return err ? refuse(error, "cannot set the session up: %s", strerror(-err)) : 0;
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
	if (!err)
		err = open_session(recorder, error);
	return err ? err : features_install(recorder, error);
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
	recorder->options = *options;
	recorder->recorded_settings = options->settings;
	recorder->session_fd = recorder->signals.fd = -1;
	recorder->stop_at_ns = UINT64_MAX;
	command_init(&recorder->command, options->target.command, &recorder->signals);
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

	recorder->writer = writer;
	recorder->chunk_is_new = true;
	call_features(recorder, chunk_begun, writer, now);
}

static int open_writer(struct recorder *recorder)
{
	struct jfr_writer_options options = {
		.settings = &recorder->recorded_settings,
		.origin_epoch_ns = recorder->output->origin_epoch_ns,
		.previous_end_epoch_ns = recorder->output->previous_end_epoch_ns,
		.chunk_begun = begin_chunk,
		.context = recorder,
	};
	int err = recorder_read_status(recorder);

	if (err)
		return err;
	options.now = recorder_now(recorder);
	options.now_epoch_ns = clock_ns(CLOCK_REALTIME);
	recorder->clock_offset_ns = options.now - clock_ns(CLOCK_MONOTONIC);
	err = jfr_writer_open(&recorder->dispatcher.files.writer, recorder->output->fd, &options);
	recorder->writer = err ? NULL : recorder->dispatcher.files.writer;
	return err;
}

static int configure(struct recorder *recorder, struct error *error)
{
	int err = recorder_reconfigure(recorder);
	char text[JFR_VALUE_TEXT_SIZE];

	if (err == -ERANGE)
		return refuse(error,
			      "a CPU period of %s is out of range; --cpu takes from " PARAMETERS
			      "min_period_ns (100 us by default) to 1 h",
			      jfr_format_duration(cpu_period_ns(&recorder->options), text));
	return err ? refuse(error, "cannot configure the session: %s", strerror(-err)) : 0;
}

/* The command runs only once nothing else can fail. */
static int start_targets(struct recorder *recorder, struct error *error)
{
	bool has_command = recorder->options.target.kind == TARGET_COMMAND;
	int err = has_command ? command_fork(&recorder->command, error) : 0;

	if (!err)
		err = targets_attach(&recorder->targets, recorder->session_fd,
				     recorder->command.pid, error);
	if (!err && has_command)
		err = command_execute(&recorder->command, error);
	return err;
}

int recorder_start(struct recorder *recorder, struct recorder_output *output, struct error *error)
{
	int err = configure(recorder, error);

	if (err)
		return err;
	recorder->output = output;
	err = signals_take_over(&recorder->signals);
	if (!err)
		err = recorder_watch_own_descriptors(recorder);
	if (!err)
		err = open_writer(recorder);
	if (err)
		return refuse(error, "cannot start recording: %s", strerror(-err));
	return start_targets(recorder, error);
}

void recorder_summarize(const struct recorder *recorder, struct recorder_summary *summary)
{
	struct jfr_writer_stats stats;

	jfr_writer_stats(recorder->writer, &stats);
	*summary = recorder->losses.totals;
	summary->samples = recorder->samples_written;
	summary->other_events_lost += stats.events_lost;
	summary->bytes = stats.bytes;
}

int recorder_wait_for_command(struct recorder *recorder)
{
	/* One that is still held back has not run, and so has no status. */
	if (!recorder->command.pid || recorder->command.socket >= 0)
		return 0;
	return command_wait(&recorder->command);
}

void recorder_close_session(struct recorder *recorder)
{
	while (recorder->features.count) {
		struct installed_feature last =
			recorder->features.items[--recorder->features.count];

		if (last.feature->destroy)
			last.feature->destroy(last.state);
	}
	dispatcher_free(&recorder->dispatcher);
	rings_free(&recorder->rings);
	targets_free(&recorder->targets);
	if (recorder->session_fd >= 0)
		close(recorder->session_fd);
	recorder->session_fd = -1;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	recorder_close_session(recorder);
	if (recorder->writer)
		jfr_writer_free(recorder->writer);
	command_free(&recorder->command);
	losses_free(&recorder->losses);
	watches_free(&recorder->watches);
	array_free(&recorder->features, MEM_RECORDER);
	if (recorder->signals.fd >= 0)
		close(recorder->signals.fd);
	mem_free(MEM_RECORDER, recorder);
}

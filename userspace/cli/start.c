// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/message.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/record_summary.h"
#include "cli/systemd.h"
#include "features/install.h"
#include "service/always_on.h"
#include "service/control.h"
#include "service/session_note.h"

#define DEFAULT_MAX_AGE_NS (3600 * NSEC_PER_SEC)
#define DEFAULT_MAX_SIZE ((uint64_t)250 << 20)
#define DEFAULT_DUMP_INTERVAL_NS (60 * NSEC_PER_SEC)
#define DEFAULT_DUMP_DIRECTORY_SIZE ((uint64_t)1 << 30)

static const char usage[] =
	"Usage: jfrprof start --name N [OPTION]... TARGET\n"
	"Record in the background, keeping the recent past for 'jfrprof dump'.\n"
	"\n      --name N             the recording's name, for 'dump' and 'stop'\n"
	"      --repository DIR     where the chunks go (default /var/lib/jfrprof/N)\n"
	"      --max-age TIME       how much recorded time to keep (default 1h; 0 for no limit)\n"
	"      --max-size SIZE      the repository's size (default 250M; 0 for no limit)\n"
	"      --chunk-duration TIME  begin a new chunk this often (default: by --max-age)\n"
	"      --dump-on LIST       dump by itself on crash, oom, exit, deadlock, stall=TIME,\n"
	"                           latency=TIME\n"
	"      --dump-dir DIR       where those dumps go\n"
	"      --dump-interval TIME  at most one dump of each kind in this time (default 1m)\n"
	"      --dump-dir-size SIZE  remove the oldest dumps beyond this (default 1G)\n"
	"      --foreground         do not detach, as a service manager expects\n";

/* In the order of long_options. */
enum {
	NAME = 1,
	REPOSITORY,
	MAX_AGE,
	MAX_SIZE,
	CHUNK_DURATION,
	DUMP_ON,
	DUMP_DIR,
	DUMP_INTERVAL,
	DUMP_DIR_SIZE,
	FOREGROUND
};

static const struct option long_options[] = {
	{ "name", required_argument, NULL, NAME },
	{ "repository", required_argument, NULL, REPOSITORY },
	{ "max-age", required_argument, NULL, MAX_AGE },
	{ "max-size", required_argument, NULL, MAX_SIZE },
	{ "chunk-duration", required_argument, NULL, CHUNK_DURATION },
	{ "dump-on", required_argument, NULL, DUMP_ON },
	{ "dump-dir", required_argument, NULL, DUMP_DIR },
	{ "dump-interval", required_argument, NULL, DUMP_INTERVAL },
	{ "dump-dir-size", required_argument, NULL, DUMP_DIR_SIZE },
	{ "foreground", no_argument, NULL, FOREGROUND },
	{ 0 },
};

struct start_options {
	const char *name;
	bool foreground;
	struct always_on_options service;
	struct recorder_options recorder;
};

static int parse_size_limit(const char *text, uint64_t *bytes, struct error *error)
{
	if (jfr_parse_size(text, bytes, error))
		return -EINVAL;
	if (*bytes && *bytes < REPOSITORY_MIN_SIZE)
		return refuse(error, "'%.80s' leaves no room for chunks; give at least 64k", text);
	return 0;
}

static int take_value(struct start_options *options, int option, const char *value,
		      struct error *error)
{
	struct repository_options *repository = &options->service.repository;
	struct trigger_options *triggers = &options->service.triggers;

	switch (option) {
	case NAME:
		options->name = value;
		return control_check_name(value, error);
	case REPOSITORY:
		repository->path = value;
		return 0;
	case MAX_AGE:
		return jfr_parse_duration(value, &repository->max_age_ns, error);
	case MAX_SIZE:
		return parse_size_limit(value, &repository->max_size, error);
	case CHUNK_DURATION:
		return jfr_parse_duration(value, &repository->chunk_duration_ns, error);
	case DUMP_ON:
		return triggers_parse(triggers, value, error);
	case DUMP_DIR:
		triggers->directory = value;
		return 0;
	case DUMP_INTERVAL:
		return jfr_parse_duration(value, &triggers->interval_ns, error);
	case DUMP_DIR_SIZE:
		return parse_size_limit(value, &triggers->max_size, error);
	default:
		options->foreground = true;
		return 0;
	}
}

static int take_option(void *options, int option, const char *value, struct error *error)
{
	struct error cause;

	if (take_value(options, option, value, &cause))
		return refuse(error, "--%s: %s", long_options[option - NAME].name, cause.text);
	return 0;
}

static const char *find_omission(const struct start_options *options)
{
	const struct trigger_options *triggers = &options->service.triggers;

	if (!options->name)
		return "the recording needs a name; give one with --name";
	if (triggers->enabled && !triggers->directory)
		return "--dump-on needs a place for its dumps; give one with --dump-dir";
	if (!triggers->enabled && triggers->directory)
		return "--dump-dir has no effect without --dump-on, such as '--dump-on crash,oom'";
	return NULL;
}

static void redirect(int fd, int from)
{
	if (from >= 0)
		dup2(from, fd);
}

/* Lets go of the caller's streams and directory, and only then tells it that recording runs. */
static void detach(const struct always_on *service, int ready)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC), log = always_on_open_log(service);

	redirect(STDIN_FILENO, nothing);
	redirect(STDOUT_FILENO, nothing);
	redirect(STDERR_FILENO, log >= 0 ? log : nothing);
	if (nothing > STDERR_FILENO)
		close(nothing);
	if (log > STDERR_FILENO)
		close(log);
	if (chdir("/") || write(ready, "", 1) != 1)
		message("cannot detach cleanly: %s", strerror(errno));
	close(ready);
}

static int record(struct recorder *recorder, struct always_on *service, int ready)
{
	const char *repository = always_on_output(service)->destination;
	int err, status = 0;

	if (ready >= 0)
		detach(service, ready);
	err = recorder_run(recorder);
	record_print_summary(recorder, repository);
	if (ready < 0 && !always_on_was_stopped(service)) {
		always_on_release(service);
		status = recorder_wait_for_command(recorder);
	}
	return err && !status ? EXIT_FAILURE : status;
}

/* @ready is the pipe to the waiting parent, or -1 in the foreground. */
static int run(const struct start_options *options, int ready)
{
	struct always_on *service = NULL;
	struct recorder *recorder;
	struct error error;
	int status = EXIT_FAILURE;

	if (recorder_create(&recorder, &options->recorder, &error) ||
	    features_install(recorder, &error) ||
	    always_on_open(&service, recorder, &options->service, &error) ||
	    session_note_install(recorder, &error) ||
	    recorder_start(recorder, always_on_output(service), &error)) {
		message("%s", error.text);
	} else {
		message("recording '%s' into %s (pid %d)", options->name,
			always_on_output(service)->destination, getpid());
		/* A command that is a service of its own says itself when it is ready. */
		if (ready < 0 && options->recorder.target.kind != TARGET_COMMAND)
			systemd_notify_ready();
		status = record(recorder, service, ready);
	}
	recorder_destroy(recorder);
	always_on_close(service);
	return status;
}

static int wait_until_ready(pid_t child, int ready)
{
	char byte;
	int status;

	if (TEMP_FAILURE_RETRY(read(ready, &byte, 1)) == 1)
		return EXIT_SUCCESS;
	/* The recorder has said what went wrong, unless it was killed. */
	if (waitpid(child, &status, 0) == child && WIFSIGNALED(status))
		message("the recorder died while starting: %s", strsignal(WTERMSIG(status)));
	return EXIT_FAILURE;
}

static int run_in_background(const struct start_options *options)
{
	int ready[2], status;
	pid_t child = pipe2(ready, O_CLOEXEC) ? -1 : fork();

	if (child < 0) {
		message("cannot start the recorder's process: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	if (child) {
		close(ready[1]);
		status = wait_until_ready(child, ready[0]);
		close(ready[0]);
		return status;
	}
	close(ready[0]);
	setsid();
	/* A command in the background must not take the user's keystrokes. */
	if (isatty(STDIN_FILENO) && !freopen("/dev/null", "r", stdin))
		return EXIT_FAILURE;
	return run(options, ready[1]);
}

/*
 * A source that sees no deadlocks still serves the other triggers, with a warning, so that the
 * systemd unit's list works without the module.
 */
static void demand_triggers(struct trigger_options triggers, struct recorder_options *recorder)
{
	if (triggers.enabled != 1U << TRIGGER_DEADLOCK)
		triggers.enabled &= ~(1U << TRIGGER_DEADLOCK);
	triggers_adjust_settings(&triggers, &recorder->demanded);
	recorder->demands_oom_kills = triggers.enabled & 1U << TRIGGER_OOM;
}

int start_main(int argc, char **argv)
{
	struct start_options options = {
		.service.repository = { .max_age_ns = DEFAULT_MAX_AGE_NS,
					.max_size = DEFAULT_MAX_SIZE },
		.service.triggers = { .interval_ns = DEFAULT_DUMP_INTERVAL_NS,
				      .max_size = DEFAULT_DUMP_DIRECTORY_SIZE },
	};
	const struct own_options own = { usage, "", long_options, take_option, &options, NULL };
	int status = record_options_parse(argc, argv, &own, &options.recorder);
	const char *omission;

	if (status != OPTIONS_PARSED)
		return status;
	options.recorder.name = options.name;
	options.recorder.target.waits_for_cgroup = true;
	triggers_adjust_settings(&options.service.triggers, &options.recorder.settings);
	demand_triggers(options.service.triggers, &options.recorder);
	omission = find_omission(&options);
	if (omission) {
		message("%s", omission);
		status = EXIT_USAGE;
	} else {
		status = options.foreground ? run(&options, -1) : run_in_background(&options);
	}
	record_options_free(&options.recorder);
	return status;
}

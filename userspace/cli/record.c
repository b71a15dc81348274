// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <unistd.h>

#include "base/message.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/record_summary.h"
#include "features/install.h"
#include "recorder/feature.h"
#include "recorder/file_output.h"
#include "service/session_note.h"

#define DEFAULT_OUTPUT "recording.jfr"

static const char usage[] =
	"Usage: jfrprof record [OPTION]... TARGET\n"
	"Record into a .jfr file until the last target exits, or until Ctrl-C. With a\n"
	"command, exit with its status.\n"
	"\n  -o, --output FILE        the recording (default " DEFAULT_OUTPUT ")\n";

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ 0 },
};

static int take_output(void *path, int option, const char *value, struct error *error)
{
	(void)option;
	if (value[0] == '-' && !value[1])
		return refuse(error, "-o: a recording cannot go to standard output; name a file");
	*(const char **)path = value;
	return 0;
}

static int record_into(struct recorder *recorder, const char *path)
{
	struct file_output file;
	struct error error;
	int err = file_output_open(&file, path, &error);
	int status;

	if (!err)
		err = recorder_start(recorder, &file.output, &error);
	if (err) {
		message("%s", error.text);
	} else {
		if (!recorder_command_pid(recorder) && isatty(STDERR_FILENO))
			message("recording into %s; press Ctrl-C to stop", path);
		err = recorder_run(recorder);
		record_print_summary(recorder, path);
	}
	file_output_close(&file);
	status = recorder_wait_for_command(recorder);
	return err && !status ? EXIT_FAILURE : status;
}

int record_main(int argc, char **argv)
{
	const char *path = DEFAULT_OUTPUT;
	const struct own_options own = { usage, "o:", long_options, take_output, &path, NULL };
	struct recorder_options options;
	struct recorder *recorder;
	struct error error;
	int status = record_options_parse(argc, argv, &own, &options);

	if (status != OPTIONS_PARSED)
		return status;
	if (recorder_create(&recorder, &options, &error) || features_install(recorder, &error) ||
	    session_note_install(recorder, &error)) {
		message("%s", error.text);
		status = EXIT_FAILURE;
	} else {
		status = record_into(recorder, path);
	}
	recorder_destroy(recorder);
	record_options_free(&options);
	return status;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* "dump" and "stop", which differ in what they ask of the recorder. */

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/message.h"
#include "base/whole_file.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "recorder/file_output.h"
#include "report/formats/units.h"
#include "report/load/filter.h"
#include "service/control.h"
#include "store/dump.h"
#include "store/private_directory.h"

#define NOT_SEEKABLE "a recording cannot go to a pipe or a terminal"
#define OPTIONS_HELP                                                                          \
	"\n  -o, --output FILE   the recording; it appears whole or not at all\n"             \
	"      --last TIME     only this much of the recorded time, such as 5m\n"             \
	"      --from TIME     only from TIME on: 90s after the start, -5m before the end,\n" \
	"                      14:03:20 or '2026-01-31 14:03:20'\n"                           \
	"      --to TIME       only up to TIME\n"                                             \
	"  -h, --help          show this help\n"

static const char dump_usage[] =
	"Usage: jfrprof dump N|DIR -o FILE [--last TIME | --from TIME --to TIME]\n"
	"Write what the running recording N holds to a file; it goes on recording.\n"
	"An argument with a '/' is a repository, which needs no recorder and no module.\n" OPTIONS_HELP;

static const char stop_usage[] =
	"Usage: jfrprof stop N [-o FILE] [--last TIME | --from TIME --to TIME]\n"
	"End the recording N. Its repository stays, and a command that it started runs on.\n" OPTIONS_HELP;

struct arguments {
	enum control_request request;
	const char *source;
	int nr_sources;
	const char *output;
	uint64_t last_ns;
	struct moment from, to;
};

static int parse_last(const char *text, uint64_t *ns)
{
	struct error error;

	if (jfr_parse_duration(text, ns, &error))
		message("--last: %s", error.text);
	else if (!*ns)
		message("--last: '%s' would leave nothing; leave the option out to get all", text);
	else
		return OPTIONS_PARSED;
	return EXIT_USAGE;
}

static int parse_moment(const char *option, const char *text, struct moment *moment)
{
	struct error error;

	if (!moment_parse(text, moment, &error))
		return OPTIONS_PARSED;
	message("%s: %s", option, error.text);
	return EXIT_USAGE;
}

static bool has_range(const struct arguments *arguments)
{
	return arguments->from.kind || arguments->to.kind;
}

static void add_source(struct arguments *arguments, const char *source)
{
	arguments->source = source;
	arguments->nr_sources++;
}

static int parse_options(int argc, char **argv, const char *usage, struct arguments *arguments)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "last", required_argument, NULL, 'l' },
		{ "from", required_argument, NULL, 'F' },
		{ "to", required_argument, NULL, 'T' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option, status = OPTIONS_PARSED;
	struct error error;

	while (status == OPTIONS_PARSED &&
	       (option = options_next(argc, argv, "-:o:h", options, &error)) != -1) {
		if (option == 'o') {
			arguments->output = optarg;
		} else if (option == 'l') {
			status = parse_last(optarg, &arguments->last_ns);
		} else if (option == 'F') {
			status = parse_moment("--from", optarg, &arguments->from);
		} else if (option == 'T') {
			status = parse_moment("--to", optarg, &arguments->to);
		} else if (option == 'h') {
			fputs(usage, stdout);
			status = EXIT_SUCCESS;
		} else if (option == '?') {
			message("%s", error.text);
			status = EXIT_USAGE;
		} else {
			add_source(arguments, optarg);
		}
	}
	while (optind < argc)
		add_source(arguments, argv[optind++]);
	return status;
}

static int parse(int argc, char **argv, const char *usage, struct arguments *arguments)
{
	int status = parse_options(argc, argv, usage, arguments);

	if (status != OPTIONS_PARSED)
		return status;
	if (arguments->nr_sources != 1)
		message("name one recording; see 'jfrprof %s --help'", argv[0]);
	else if (!arguments->output &&
		 (arguments->request == CONTROL_DUMP || arguments->last_ns || has_range(arguments)))
		message("name the file to write with -o");
	else if (arguments->last_ns && has_range(arguments))
		message("--last does not go with --from or --to; use a time before the end, as in --from -5m");
	else if (arguments->output && !strcmp(arguments->output, "-"))
		message("-o: a recording cannot go to standard output; name a file");
	else
		return OPTIONS_PARSED;
	return EXIT_USAGE;
}

/* Returns a descriptor of the repository, or -errno with @error set. */
static int reach_repository(const struct arguments *arguments, struct error *error)
{
	struct control_answer answer;
	struct error cause;
	int result;

	if (arguments->request == CONTROL_DUMP && strchr(arguments->source, '/')) {
		result = directory_open(arguments->source, false, &cause);
		if (result < 0)
			refuse(error, "cannot open the repository %s: %s", arguments->source,
			       cause.text);
		return result;
	}
	result = control_ask(arguments->source, arguments->request, &answer, error);
	if (result)
		return result;
	if (answer.repository < 0)
		return refuse(
			error,
			"the repository of '%s' was removed and could not be made again; see the recorder's log",
			arguments->source);
	if (answer.flush_error)
		message("the newest events of '%s' are missing: the recorder cannot write them: %s",
			arguments->source, strerror(-answer.flush_error));
	return answer.repository;
}

static int refuse_output(const char *path, const char *cause, struct error *error)
{
	return refuse(error, "cannot write '%s': %s; name another file with -o", path, cause);
}

static int write_range(const struct arguments *arguments, struct dump_request *request, int fd,
		       struct dump_result *result, struct error *error)
{
	uint64_t start_ns, end_ns;
	int err = dump_find_span(request, &start_ns, &end_ns, error);

	if (err)
		return err;
	if (arguments->from.kind)
		request->from_epoch_ns = MAX(moment_resolve(arguments->from, start_ns, end_ns), 1);
	if (arguments->to.kind)
		request->to_epoch_ns = MAX(moment_resolve(arguments->to, start_ns, end_ns), 1);
	if (request->to_epoch_ns && request->from_epoch_ns >= request->to_epoch_ns)
		return refuse(error, "--from must be earlier than --to");
	err = dump_write(request, fd, result, error);
	if (err == -ENODATA)
		refuse(error,
		       "cannot dump %s: nothing was recorded in that time; it reaches from %s to %s",
		       request->name, as_date(start_ns).text, as_date(end_ns).text);
	return err;
}

static int fill(const struct arguments *arguments, const struct whole_file *file,
		struct dump_result *result, struct error *error)
{
	struct dump_request request = { .name = arguments->source, .last_ns = arguments->last_ns };
	int err;

	if (lseek(file->fd, 0, SEEK_CUR) < 0)
		return refuse_output(arguments->output, NOT_SEEKABLE, error);
	request.repository = reach_repository(arguments, error);
	if (request.repository < 0)
		return request.repository;
	err = has_range(arguments) ? write_range(arguments, &request, file->fd, result, error) :
				     dump_write(&request, file->fd, result, error);
	close(request.repository);
	if (!err && !file->in_place)
		give_to_sudo_user(file->fd);
	return err;
}

/* The output is opened first, so that a recording is not stopped for a file that cannot be. */
static int write_dump(const struct arguments *arguments, struct error *error)
{
	struct dump_result result = { 0 };
	struct whole_file file;
	struct stat status;
	int err;

	/* Opening one would wait for its reader. */
	if (!stat(arguments->output, &status) && S_ISFIFO(status.st_mode))
		return refuse_output(arguments->output, NOT_SEEKABLE, error);
	err = whole_file_open(&file, arguments->output, 0600);
	if (err)
		return refuse_output(arguments->output, strerror(-err), error);
	err = fill(arguments, &file, &result, error);
	if (err) {
		whole_file_discard(&file);
		return err;
	}
	err = whole_file_commit(&file);
	if (err)
		return refuse_output(arguments->output, strerror(-err), error);
	if (result.damaged_files)
		message("%u of the chunk files had a damaged or unfinished end, which was left out",
			result.damaged_files);
	if (result.breaks_off)
		message("the recording breaks off: its recorder died, or the rest was not saved");
	message("%.1f s of recording, %.1f KiB in %s", (double)result.span_ns / NSEC_PER_SEC,
		(double)result.bytes / 1024, arguments->output);
	return 0;
}

static int just_stop(const struct arguments *arguments, struct error *error)
{
	struct control_answer answer;
	int err = control_ask(arguments->source, CONTROL_STOP, &answer, error);

	if (!err && answer.repository >= 0)
		close(answer.repository);
	return err;
}

static int run(int argc, char **argv, const char *usage, enum control_request request)
{
	struct arguments arguments = { .request = request };
	int status = parse(argc, argv, usage, &arguments);
	struct error error;

	if (status != OPTIONS_PARSED)
		return status;
	signal(SIGXFSZ, SIG_IGN);
	if (!(arguments.output ? write_dump(&arguments, &error) : just_stop(&arguments, &error)))
		return EXIT_SUCCESS;
	message("%s", error.text);
	return EXIT_FAILURE;
}

int dump_main(int argc, char **argv)
{
	return run(argc, argv, dump_usage, CONTROL_DUMP);
}

int stop_main(int argc, char **argv)
{
	return run(argc, argv, stop_usage, CONTROL_STOP);
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* jfrprof symbolize: writes a recording with the names and lines that this machine can find. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "base/whole_file.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/options.h"
#include "report/formats/report.h"
#include "report/formats/units.h"
#include "report/load/naming.h"
#include "report/symbolize/rewrite.h"

static const char usage[] =
	"Usage: jfrprof symbolize FILE|DIR -o OUT.jfr [OPTION]...\n"
	"Copy a recording, or a repository, with names, lines and inlined functions in its stacks:\n"
	"for someone who lacks the programs, or for JDK Mission Control.\n"
	"\n"
	"  -o, --output FILE  the new recording\n" NAMING_USAGE
	"  -h, --help         show this help\n"
	"\n"
	"Example:\n"
	"  jfrprof symbolize crash.jfr -o named.jfr --symbols build/app.debug\n";

static const struct option long_options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "symbols", required_argument, NULL, 's' },
	{ "debuginfod", no_argument, NULL, 'D' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct symbolize_options {
	const char *input, *output;
	struct naming_options naming;
};

static int take_input(struct symbolize_options *options, const char *path, struct error *error)
{
	if (options->input)
		return refuse(error, "symbolize takes one recording, but got %s and %s",
			      options->input, path);
	options->input = path;
	return 0;
}

/* Returns OPTIONS_PARSED, or the status to exit with. */
static int parse(int argc, char **argv, struct symbolize_options *options)
{
	struct error error;
	int option, err = 0;

	while (!err && (option = options_next(argc, argv, "-:o:h", long_options, &error)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (option == 'o')
			options->output = optarg;
		else if (option == 'D')
			options->naming.may_download = true;
		else if (option == 's' && naming_add_path(&options->naming, optarg))
			err = refuse(&error, "cannot read the options: %s", strerror(ENOMEM));
		else if (option != 's')
			err = option == '?' ? -EINVAL : take_input(options, optarg, &error);
	}
	for (; !err && optind < argc; optind++)
		err = take_input(options, argv[optind], &error);
	if (!err && (!options->input || !options->output))
		err = refuse(
			&error,
			"symbolize needs a recording and an output: jfrprof symbolize FILE -o OUT.jfr");
	if (err)
		message("%s", error.text);
	return err ? EXIT_USAGE : OPTIONS_PARSED;
}

static void tell_gaps(struct places *places)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	struct symbol_gaps gaps = { 0 };
	struct catalog catalog;
	char *rest, *label;

	catalog_init(&catalog);
	if (!places_take_gaps(places, true, &catalog, &gaps))
		describe_gaps(&gaps, &catalog, SIZE_MAX, &lines);
	rest = lines.failed ? NULL : (char *)lines.data;
	while ((label = strsep(&rest, "\t")) && rest)
		message("%s: %s", label, strsep(&rest, "\n"));
	buffer_free(&lines);
	array_free(&gaps.list, MEM_REPORT);
	catalog_free(&catalog);
}

static int refuse_output(const char *path, int err, struct error *error)
{
	return refuse(error, "cannot write %s: %s", path, strerror(-err));
}

static int write_to(int fd, const char *path, const struct inputs *inputs, struct places *places,
		    struct error *error)
{
	struct rewrite_totals totals = { 0 };
	FILE *out = fdopen(dup(fd), "w");
	int err;

	if (!out)
		return refuse_output(path, -errno, error);
	err = rewrite_inputs(inputs->files.items, inputs->files.count, places, out, &totals, error);
	if (!err && ferror(out))
		err = refuse_output(path, errno ? -errno : -EIO, error);
	if (fclose(out) && !err)
		err = refuse_output(path, -errno, error);
	if (!err && totals.damaged_bytes)
		message("warning: %s of the input could not be read, and are left out",
			as_bytes(totals.damaged_bytes).text);
	if (!err && totals.foreign_chunks)
		message("warning: what jfrprof did not record is copied as it is: %s",
			as_counted(totals.foreign_chunks, "chunk").text);
	return err;
}

static bool is_same_file(const char *path, const char *other)
{
	struct stat a, b;

	return !stat(path, &a) && !stat(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static int write_file(const struct symbolize_options *options, const struct inputs *inputs,
		      struct places *places, struct error *error)
{
	const struct input_list sides[NR_SIDES] = { { inputs->files.items, inputs->files.count } };
	struct whole_file file;
	/* Recordings are private to their owner. */
	int err = whole_file_open(&file, options->output, 0600);

	if (err)
		return refuse_output(options->output, err, error);
	err = naming_find(places, &options->naming, true, sides, error) ?:
		      write_to(file.fd, options->output, inputs, places, error);
	if (err) {
		whole_file_discard(&file);
		return err;
	}
	err = whole_file_commit(&file);
	return err ? refuse_output(options->output, err, error) : 0;
}

static int symbolize(const struct symbolize_options *options, struct error *error)
{
	struct inputs inputs = { 0 };
	struct places places;
	int err = inputs_open(&inputs, &options->input, 1, error);

	for (size_t i = 0; i < inputs.files.count && !err; i++)
		if (is_same_file(options->output, inputs.files.items[i].name))
			err = refuse(error, "-o %s would replace the input; give another name",
				     options->output);
	places_init(&places);
	err = err ?: write_file(options, &inputs, &places, error);
	if (!err)
		tell_gaps(&places);
	places_free(&places);
	inputs_close(&inputs);
	return err;
}

int symbolize_main(int argc, char **argv)
{
	struct symbolize_options options = { 0 };
	int status = parse(argc, argv, &options);
	struct error error;

	if (status == OPTIONS_PARSED) {
		status = symbolize(&options, &error) ? EXIT_FAILURE : EXIT_SUCCESS;
		if (status)
			message("%s", error.text);
	}
	naming_options_free(&options.naming);
	return status;
}

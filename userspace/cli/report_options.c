// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/report_options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/message.h"
#include "cli/commands.h"
#include "jfr/settings/value.h"

#define SUMMARY_ROWS 5
#define VIEW_ROWS 20

static const char usage[] =
	"Usage: jfrprof report FILE... [OPTION]...\n"
	"Report on recordings made by jfrprof or by a JDK. Several files count as one, and - is\n"
	"standard input. Needs neither the module, root nor Java.\n"
	"\n"
	"  --view VIEW        summary (the default), cpu, alloc, leaks, latency, stalls or memory\n"
	"  --format FORMAT    text (the default), collapsed, html or pprof\n"
	"  -o, --output FILE  write to FILE; its extension picks the format: .txt, .collapsed or\n"
	"                     .folded, .html, .pprof or .pb.gz\n"
	"  --diff BEFORE.jfr  show what grew and shrank since BEFORE.jfr\n"
	"  --pid PID[,PID]    only these processes\n"
	"  --thread THREAD    only this thread: a name, a glob or an id; may be repeated\n"
	"  --from TIME        only from TIME on: 90s after the start, -5m before the end, 14:03:20\n"
	"                     or '2026-01-31 14:03:20'\n"
	"  --to TIME          only up to TIME\n"
	"  --top N|all        rows in each table of text (20, or 5 in the summary)\n"
	"  -h, --help         show this help\n"
	"\n"
	"Examples:\n"
	"  jfrprof report app.jfr\n"
	"  jfrprof report app.jfr -o app.html\n"
	"  jfrprof report app.jfr --view stalls --thread 'worker*' --from -30s\n"
	"  jfrprof report after.jfr --diff before.jfr --view cpu\n";

static const struct option long_options[] = {
	{ "view", required_argument, NULL, 'v' },
	{ "format", required_argument, NULL, 'f' },
	{ "output", required_argument, NULL, 'o' },
	{ "diff", required_argument, NULL, 'd' },
	{ "pid", required_argument, NULL, 'p' },
	{ "thread", required_argument, NULL, 't' },
	{ "from", required_argument, NULL, 'F' },
	{ "to", required_argument, NULL, 'T' },
	{ "top", required_argument, NULL, 'n' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const char *const format_names[FORMAT_COUNT] = {
	[FORMAT_TEXT] = "text",
	[FORMAT_COLLAPSED] = "collapsed",
	[FORMAT_HTML] = "html",
	[FORMAT_PPROF] = "pprof",
};

static int take_view(const char *text, enum view *view, struct error *error)
{
	for (*view = 0; *view < VIEW_COUNT; ++*view)
		if (jfr_is_word(text, view_table[*view].name))
			return 0;
	return refuse(
		error,
		"'%s' is not a view; use summary, cpu, alloc, leaks, latency, stalls or memory",
		text);
}

static int take_format(const char *text, enum report_format *format, struct error *error)
{
	for (*format = 0; *format < FORMAT_COUNT; ++*format)
		if (jfr_is_word(text, format_names[*format]))
			return 0;
	return refuse(error, "'%s' is not a format; use text, collapsed, html or pprof", text);
}

static int take_top(const char *text, size_t *top, struct error *error)
{
	uint64_t rows = SIZE_MAX;

	if (!jfr_is_word(text, "all") && jfr_parse_count(text, 1, INT32_MAX, &rows, error))
		return -EINVAL;
	*top = rows;
	return 0;
}

static int add_path(struct path_list *list, const char *path)
{
	const char **slot = array_push(&list->paths, MEM_REPORT);

	if (!slot)
		return -ENOMEM;
	*slot = path;
	return 0;
}

static int take_option(int option, const char *value, struct report_options *options,
		       struct error *error)
{
	switch (option) {
	case 'v':
		return take_view(value, &options->view, error);
	case 'f':
		return take_format(value, &options->format, error);
	case 'o':
		options->output = strcmp(value, "-") && strcmp(value, "/dev/stdout") ? value : NULL;
		return 0;
	case 'd':
		return add_path(&options->baseline, value);
	case 'p':
		return filter_add_pids(&options->filter, value, error);
	case 't':
		return filter_add_thread(&options->filter, value);
	case 'F':
		return moment_parse(value, &options->filter.from, error);
	case 'T':
		return moment_parse(value, &options->filter.to, error);
	case 'n':
		return take_top(value, &options->top, error);
	default:
		return add_path(&options->files, value);
	}
}

static bool has_extension(const char *path, const char *extension)
{
	size_t length = strlen(path), tail = strlen(extension);

	return length >= tail && !strcasecmp(path + length - tail, extension);
}

/* FORMAT_COUNT for a name that promises something which no format is. */
static enum report_format format_for(const char *path)
{
	static const struct {
		const char *extension;
		enum report_format format;
	} known[] = {
		{ ".collapsed", FORMAT_COLLAPSED }, { ".folded", FORMAT_COLLAPSED },
		{ ".html", FORMAT_HTML },	    { ".htm", FORMAT_HTML },
		{ ".pprof", FORMAT_PPROF },	    { ".pprof.gz", FORMAT_PPROF },
		{ ".pb.gz", FORMAT_PPROF },	    { ".pb", FORMAT_PPROF },
		{ ".prof", FORMAT_PPROF },	    { ".gz", FORMAT_COUNT },
		{ ".svg", FORMAT_COUNT },	    { ".png", FORMAT_COUNT },
		{ ".pdf", FORMAT_COUNT },	    { ".json", FORMAT_COUNT },
		{ ".csv", FORMAT_COUNT },
	};

	for (size_t i = 0; path && i < ARRAY_SIZE(known); i++)
		if (has_extension(path, known[i].extension))
			return known[i].format;
	return FORMAT_TEXT;
}

/* Settles what the options leave open, and checks that they go together. */
static int complete(struct report_options *options, struct error *error)
{
	if (options->output && has_extension(options->output, ".jfr"))
		return refuse(
			error,
			"-o %s names a recording, but takes the report; try -o report.txt or -o report.html",
			options->output);
	if (!options->files.paths.count)
		return refuse(error, "report needs a recording: jfrprof report FILE");
	if (options->format == FORMAT_COUNT)
		options->format = format_for(options->output);
	if (options->format == FORMAT_COUNT)
		return refuse(
			error,
			"no format has the extension of %s; use .txt, .collapsed, .html or .pprof, or give --format",
			options->output);
	if (options->view == VIEW_MEMORY && options->format != FORMAT_TEXT)
		return refuse(error,
			      "--view memory has no stacks to write as %s; use --format text",
			      format_names[options->format]);
	if (options->view == VIEW_SUMMARY &&
	    (options->format == FORMAT_COLLAPSED || options->format == FORMAT_PPROF))
		options->view = VIEW_CPU;
	if (!options->top)
		options->top = options->view == VIEW_SUMMARY ? SUMMARY_ROWS : VIEW_ROWS;
	return 0;
}

static int refuse_option(int option, int err, const struct error *error)
{
	for (const struct option *known = long_options; known->name; known++) {
		if (known->val == option && err == -EINVAL) {
			message("--%s: %s", known->name, error->text);
			return EXIT_USAGE;
		}
	}
	message("cannot read the options: %s", strerror(-err));
	return EXIT_FAILURE;
}

int report_options_parse(int argc, char **argv, struct report_options *options)
{
	struct error error;
	int option, err;

	*options = (struct report_options){ .format = FORMAT_COUNT, .view = VIEW_SUMMARY };
	/* The leading "-" hands over file names too, wherever they stand. */
	while ((option = options_next(argc, argv, "-:o:p:h", long_options, &error)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (option == '?') {
			message("%s", error.text);
			return EXIT_USAGE;
		}
		err = take_option(option, optarg, options, &error);
		if (err)
			return refuse_option(option, err, &error);
	}
	for (; optind < argc; optind++)
		if (add_path(&options->files, argv[optind]))
			return refuse_option(0, -ENOMEM, &error);
	if (!complete(options, &error))
		return OPTIONS_PARSED;
	message("%s", error.text);
	return EXIT_USAGE;
}

void report_options_free(struct report_options *options)
{
	array_free(&options->files.paths, MEM_REPORT);
	array_free(&options->baseline.paths, MEM_REPORT);
	filter_free(&options->filter);
}

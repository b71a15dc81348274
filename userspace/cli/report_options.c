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
#define LIST_SIZE 256

static const char usage[] =
	"Usage: jfrprof report FILE|DIR... [OPTION]...\n"
	"Report on recordings made by jfrprof or by a JDK. Several files count as one, DIR is a\n"
	"repository, and - is standard input. Needs neither the module, root nor Java.\n"
	"\n"
	"  --view VIEW        summary (the default), cpu, alloc, leaks, resident, latency, stalls,\n"
	"                     wall, memory or incidents\n"
	"  --format FORMAT    text (the default), collapsed, html, pprof, firefox or json\n"
	"  -o, --output FILE  write to FILE; its extension picks the format: .txt, .collapsed or\n"
	"                     .folded, .html, .pprof or .pb.gz, .firefox.json, .json\n"
	"  --diff BEFORE.jfr  show what grew and shrank since BEFORE.jfr\n"
	"  --fail-above 10%   with --diff, exit with 3 if the view's total grew by more than this,\n"
	"                     and by more than its sampling error\n"
	"  --pid PID[,PID]    only these processes\n"
	"  --thread THREAD    only this thread: a name, a glob or an id; may be repeated\n"
	"  --from TIME        only from TIME on: 90s after the start, -5m before the end, 14:03:20\n"
	"                     or '2026-01-31 14:03:20'\n"
	"  --to TIME          only up to TIME\n"
	"  --focus REGEX      only the stacks that have such a function; may be repeated\n"
	"  --ignore REGEX     none of the stacks that have such a function; may be repeated\n"
	"  --no-kernel        leave kernel frames out of the stacks\n"
	"  --idle             show idle stalls too, which text and HTML fold away\n"
	"  --by UNIT          rank by function (the default), line, thread or process\n"
	"  --no-inline        count inlined functions as part of their callers\n" NAMING_USAGE
	"  --top N|all        rows in each table (20; 5 in the summary, and all in json)\n"
	"  -h, --help         show this help\n"
	"\n"
	"Examples:\n"
	"  jfrprof report app.jfr\n"
	"  jfrprof report app.jfr -o app.html\n"
	"  jfrprof report app.jfr --view cpu --by line --symbols app.debug\n"
	"  jfrprof report app.jfr --view stalls --thread 'worker*' --from -30s\n"
	"  jfrprof report after.jfr --diff before.jfr --view cpu\n";

static const struct option long_options[] = {
	{ "view", required_argument, NULL, 'v' },   { "format", required_argument, NULL, 'f' },
	{ "output", required_argument, NULL, 'o' }, { "diff", required_argument, NULL, 'd' },
	{ "pid", required_argument, NULL, 'p' },    { "thread", required_argument, NULL, 't' },
	{ "from", required_argument, NULL, 'F' },   { "to", required_argument, NULL, 'T' },
	{ "idle", no_argument, NULL, 'i' },	    { "by", required_argument, NULL, 'b' },
	{ "no-inline", no_argument, NULL, 'N' },    { "symbols", required_argument, NULL, 's' },
	{ "debuginfod", no_argument, NULL, 'D' },   { "top", required_argument, NULL, 'n' },
	{ "focus", required_argument, NULL, '+' },  { "ignore", required_argument, NULL, 'x' },
	{ "no-kernel", no_argument, NULL, 'K' },    { "fail-above", required_argument, NULL, 'A' },
	{ "help", no_argument, NULL, 'h' },	    { 0 },
};

static int take_view(const char *text, enum view *view, struct error *error)
{
	for (*view = 0; *view < VIEW_COUNT; ++*view)
		if (jfr_is_word(text, view_table[*view].name))
			return 0;
	return refuse(
		error,
		"'%s' is not a view; use summary, cpu, alloc, leaks, resident, latency, stalls, wall, memory or incidents",
		text);
}

/* "a, b or c", of the formats' names or of their usual extensions. */
static const char *list_formats(bool as_extensions, char list[LIST_SIZE])
{
	char *end = list;

	for (const struct report_format *format = report_formats; format->name; format++) {
		if (format != report_formats)
			end = stpcpy(end, format[1].name ? ", " : " or ");
		end = stpcpy(end, as_extensions ? format->extensions[0] : format->name);
	}
	return list;
}

static int take_format(const char *text, const struct report_format **format, struct error *error)
{
	char list[LIST_SIZE];

	for (*format = report_formats; (*format)->name; ++*format)
		if (jfr_is_word(text, (*format)->name))
			return 0;
	return refuse(error, "'%s' is not a format; use %s", text, list_formats(false, list));
}

static int take_unit(const char *text, enum ranking_unit *unit, struct error *error)
{
	for (*unit = 0; *unit < ARRAY_SIZE(ranking_unit_names); ++*unit)
		if (jfr_is_word(text, ranking_unit_names[*unit]))
			return 0;
	return refuse(error, "cannot rank by '%s'; use function, line, thread or process", text);
}

static int take_growth(const char *text, double *fraction, struct error *error)
{
	char *end;

	*fraction = strtod(text, &end) / 100;
	if (end == text || !jfr_is_word(end, "%") || !(*fraction >= 0 && *fraction < 1e6))
		return refuse(error, "'%.80s' is not a percentage; try 10%%", text);
	return 0;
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
	case 'i':
		options->shows_idle = true;
		return 0;
	case '+':
	case 'x':
		return filter_add_pattern(&options->filter, value, option == 'x', error);
	case 'K':
		options->filter.hides_kernel = true;
		return 0;
	case 'A':
		return take_growth(value, &options->most_growth, error);
	case 'b':
		return take_unit(value, &options->by, error);
	case 'N':
		options->no_inline = true;
		return 0;
	case 's':
		return naming_add_path(&options->naming, value);
	case 'D':
		options->naming.may_download = true;
		return 0;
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

/* NULL for a name that promises something which no format is. */
static const struct report_format *format_for(const char *path)
{
	static const char *const foreign[] = { ".gz", ".svg", ".png", ".pdf", ".csv" };

	for (const struct report_format *format = report_formats; format->name; format++)
		for (const char *const *extension = format->extensions; *extension; extension++)
			if (has_extension(path, *extension))
				return format;
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		if (has_extension(path, foreign[i]))
			return NULL;
	return report_formats;
}

/* Settles what the options leave open, and checks that they go together. */
static int complete(struct report_options *options, struct error *error)
{
	char list[LIST_SIZE];

	if (options->output && has_extension(options->output, ".jfr"))
		return refuse(
			error,
			"-o %s names a recording, but takes the report; try -o report.txt or -o report.html",
			options->output);
	if (!options->files.paths.count)
		return refuse(error, "report needs a recording: jfrprof report FILE");
	if (!options->format)
		options->format = format_for(options->output ?: "");
	if (!options->format)
		return refuse(error, "no format has the extension of %s; use %s, or give --format",
			      options->output, list_formats(true, list));
	if (options->view == VIEW_MEMORY && !options->format->shows_all_views)
		return refuse(error,
			      "--view memory has no stacks to write as %s; use --format text",
			      options->format->name);
	if (options->view == VIEW_INCIDENTS && !options->format->shows_all_views)
		return refuse(error, "--view incidents cannot be written as %s; use --format text",
			      options->format->name);
	if (options->view == VIEW_SUMMARY && options->format->is_bare)
		options->view = VIEW_CPU;
	if (options->format->needs_events && options->baseline.paths.count)
		return refuse(error, "%s cannot hold a comparison; write each recording by itself",
			      options->format->name);
	if (options->most_growth >= 0 && !options->baseline.paths.count)
		return refuse(
			error,
			"--fail-above needs something to compare with; add --diff BEFORE.jfr");
	if (options->most_growth >= 0 &&
	    (options->view == VIEW_MEMORY || options->view == VIEW_INCIDENTS))
		return refuse(error,
			      "--view %s has no total for --fail-above; try cpu, alloc or leaks",
			      view_table[options->view].name);
	if (!options->top && !options->format->is_wrapped)
		options->top = SIZE_MAX;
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

	*options = (struct report_options){ .view = VIEW_SUMMARY, .most_growth = -1 };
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
	naming_options_free(&options->naming);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/record_options.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/macros.h"
#include "base/memory_ceiling.h"
#include "base/message.h"
#include "cli/commands.h"
#include "cli/systemd.h"

enum {
	OPTION_SETTINGS = 1000,
	OPTION_SET,
	OPTION_CPU,
	OPTION_ALLOC,
	OPTION_LEAKS,
	OPTION_RESIDENT,
	OPTION_STALLS,
	OPTION_DURATION,
	OPTION_MAX_OVERHEAD,
	OPTION_MAX_MEMORY,
	OPTION_USER,
	OPTION_CGROUP,
	OPTION_UNIT,
	OPTION_DESCENDANTS,
	OPTION_NO_CHILDREN,
	OPTION_NO_KERNEL,
	OPTION_NO_PYTHON,
	OPTION_DEBUGINFOD,
	OPTION_LABEL,
	OPTION_SOURCE,
};

static const struct option shared_options[] = {
	{ "settings", required_argument, NULL, OPTION_SETTINGS },
	{ "set", required_argument, NULL, OPTION_SET },
	{ "cpu", required_argument, NULL, OPTION_CPU },
	{ "alloc", required_argument, NULL, OPTION_ALLOC },
	{ "leaks", no_argument, NULL, OPTION_LEAKS },
	{ "resident", required_argument, NULL, OPTION_RESIDENT },
	{ "stalls", required_argument, NULL, OPTION_STALLS },
	{ "duration", required_argument, NULL, OPTION_DURATION },
	{ "max-overhead", required_argument, NULL, OPTION_MAX_OVERHEAD },
	{ "max-memory", required_argument, NULL, OPTION_MAX_MEMORY },
	{ "user", required_argument, NULL, OPTION_USER },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "unit", required_argument, NULL, OPTION_UNIT },
	{ "descendants", no_argument, NULL, OPTION_DESCENDANTS },
	{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN },
	{ "no-kernel", no_argument, NULL, OPTION_NO_KERNEL },
	{ "no-python", no_argument, NULL, OPTION_NO_PYTHON },
	{ "debuginfod", no_argument, NULL, OPTION_DEBUGINFOD },
	{ "label", required_argument, NULL, OPTION_LABEL },
	{ "source", required_argument, NULL, OPTION_SOURCE },
	{ "pid", required_argument, NULL, 'p' },
	{ "all", no_argument, NULL, 'a' },
	{ "help", no_argument, NULL, 'h' },
};

static const char shared_usage[] =
	"\nTarget, one of:\n"
	"  -- CMD...                run CMD\n"
	"  -p, --pid PID[,PID]      running processes\n"
	"      --cgroup PATH        a cgroup v2 and its descendants\n"
	"      --unit NAME          the cgroup of a systemd service\n"
	"  -a, --all                the whole machine\n"
	"\nWith a target:\n"
	"      --user NAME          run CMD as this user\n"
	"      --descendants        with -p, also the processes that a PID has started already\n"
	"      --no-children        leave out the processes that CMD or a PID starts\n"
	"\nWhat to record:\n"
	"      --cpu 10ms|500/s|off     CPU time between samples, or a rate (default 10ms)\n"
	"      --alloc 512k|300/s|off   bytes between allocation samples, or a rate; needs the module\n"
	"      --leaks                  blocks that are never freed; needs the module\n"
	"      --resident 1M|off        who first touched resident memory; needs no library\n"
	"      --stalls 20ms|off        waits of at least this long\n"
	"      --settings default|profile|FILE.jfc\n"
	"                               the settings to start from; other options win\n"
	"      --set EVENT#SETTING=VALUE\n"
	"                               one setting, such as jdk.CPUTimeSample#enabled=true\n"
	"      --no-kernel              leave kernel frames out of the stacks\n"
	"      --no-python              leave Python frames out of the stacks\n"
	"      --debuginfod             download debug files from $DEBUGINFOD_URLS\n"
	"      --label KEY=VALUE        kept in the recording, for 'jfrprof push'; may be repeated\n"
	"      --source auto|module|perf\n"
	"                               the module if it is there (default), or perf events\n"
	"\nLimits:\n"
	"      --duration 30s       end the recording after this time\n"
	"      --max-overhead 1%    sample less often while recording costs more than this\n"
	"      --max-memory 256M    the most memory that the recorder may take\n"
	"\n  -h, --help               print this text\n";

struct setting_flag {
	int option;
	const char *value;
};

struct parser {
	const struct own_options *own;
	struct recorder_options *options;
	ARRAY(struct option) long_options;
	struct buffer short_options;
	/* Applied after the settings file, wherever they stand on the line. */
	ARRAY(struct setting_flag) setting_flags;
	const char *settings_source;
	bool wants_help;
	struct error error;
};

static int refuse_memory(struct parser *parser)
{
	return refuse(&parser->error, "out of memory");
}

/* Puts the option's name before what a parser of values has said. */
static int blame(struct parser *parser, const char *option, int err)
{
	struct error cause = parser->error;

	return err ? refuse(&parser->error, "%s: %s", option, cause.text) : 0;
}

static int set_target_kind(struct parser *parser, enum target_kind kind)
{
	enum target_kind *current = &parser->options->target.kind;

	if (*current != TARGET_NONE && (*current != kind || kind == TARGET_CGROUP))
		return refuse(
			&parser->error,
			"more than one target; give one of -- CMD, -p, --cgroup, --unit and -a");
	*current = kind;
	return 0;
}

static int add_pid(struct parser *parser, const char *text)
{
	struct target_options *target = &parser->options->target;
	uint64_t pid;
	pid_t *pids;
	int err = jfr_parse_count(text, 1, INT_MAX, &pid, &parser->error);

	if (err)
		return blame(parser, "-p", err);
	for (size_t i = 0; i < target->nr_pids; i++)
		if (target->pids[i] == (pid_t)pid)
			return 0;
	pids = mem_realloc(MEM_SETTINGS, target->pids, (target->nr_pids + 1) * sizeof(*pids));
	if (!pids)
		return refuse_memory(parser);
	pids[target->nr_pids++] = pid;
	target->pids = pids;
	return 0;
}

/* Blanks separate too, so that -p "$(pidof NAME)" works. */
static int add_pids(struct parser *parser, const char *list)
{
	static const char separators[] = ", \t\r\n";
	char *copy = mem_strdup(MEM_SETTINGS, list), *rest = copy, *item;
	int err = copy ? set_target_kind(parser, TARGET_PROCESSES) : refuse_memory(parser);

	if (!err && !list[strspn(list, separators)])
		err = refuse(&parser->error, "-p: the list of pids is empty");
	while (!err && (item = strsep(&rest, separators)))
		err = *item ? add_pid(parser, item) : 0;
	mem_free(MEM_SETTINGS, copy);
	return err;
}

static int set_duration(struct parser *parser, const char *text)
{
	int err = jfr_parse_duration(text, &parser->options->duration_ns, &parser->error);

	if (!err && !parser->options->duration_ns)
		err = refuse(&parser->error, "'%s' leaves no time to record; try 30s", text);
	return blame(parser, "--duration", err);
}

static int set_max_memory(struct parser *parser, const char *text)
{
	int err = jfr_parse_size(text, &parser->options->max_memory, &parser->error);

	if (!err && parser->options->max_memory < MEMORY_CEILING_LEAST)
		err = refuse(&parser->error,
			     "'%.80s' is too little to record with; give at least 64M", text);
	return blame(parser, "--max-memory", err);
}

/* The last value of a key wins. */
static int add_label(struct parser *parser, const char *text)
{
	struct recorder_options *options = parser->options;
	struct label_option label = { 0 };
	int value_start = 0;
	size_t i = 0;

	sscanf(text, " %64[-A-Za-z0-9_.] = %n", label.key, &value_start);
	if (!value_start || !text[value_start] || strlen(text + value_start) > LABEL_MAX_VALUE)
		return refuse(
			&parser->error,
			"--label: '%.80s' is not KEY=VALUE, with up to 64 letters, digits and . _ - in KEY, and 1 to %d bytes in VALUE",
			text, LABEL_MAX_VALUE);
	label.value = text + value_start;
	while (i < options->nr_labels && strcmp(options->labels[i].key, label.key) != 0)
		i++;
	if (i == ARRAY_SIZE(options->labels))
		return refuse(&parser->error, "--label: a recording takes %zu labels at most", i);
	options->labels[i] = label;
	options->nr_labels = MAX(options->nr_labels, i + 1);
	return 0;
}

static int set_source(struct parser *parser, const char *text)
{
	static const char *const names[] = { [SOURCE_CHOICE_AUTO] = "auto",
					     [SOURCE_CHOICE_MODULE] = "module",
					     [SOURCE_CHOICE_PERF] = "perf" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		parser->options->source = i;
		if (jfr_is_word(text, names[i]))
			return 0;
	}
	return refuse(&parser->error,
		      "--source: there is no source '%.80s'; choose among auto, module and perf",
		      text);
}

static int defer_setting(struct parser *parser, int option, const char *value)
{
	struct setting_flag *flag = array_push(&parser->setting_flags, MEM_SETTINGS);

	if (!flag)
		return refuse_memory(parser);
	*flag = (struct setting_flag){ option, value };
	return 0;
}

static int take_option(struct parser *parser, int option, const char *value)
{
	struct recorder_options *options = parser->options;

	switch (option) {
	case OPTION_SETTINGS:
		parser->settings_source = value;
		return 0;
	case OPTION_SET:
	case OPTION_CPU:
	case OPTION_ALLOC:
	case OPTION_LEAKS:
	case OPTION_RESIDENT:
	case OPTION_STALLS:
		return defer_setting(parser, option, value);
	case OPTION_DURATION:
		return set_duration(parser, value);
	case OPTION_MAX_OVERHEAD:
		return blame(parser, "--max-overhead",
			     jfr_parse_percentage(value, &options->max_overhead, &parser->error));
	case OPTION_MAX_MEMORY:
		return set_max_memory(parser, value);
	case OPTION_USER:
		options->target.user = value;
		return 0;
	case OPTION_NO_CHILDREN:
		options->target.no_children = true;
		return 0;
	case OPTION_NO_KERNEL:
		options->no_kernel_frames = true;
		return 0;
	case OPTION_NO_PYTHON:
		options->no_python = true;
		return 0;
	case OPTION_DEBUGINFOD:
		options->debuginfod = true;
		return 0;
	case OPTION_SOURCE:
		return set_source(parser, value);
	case OPTION_LABEL:
		return add_label(parser, value);
	case OPTION_CGROUP:
		options->target.cgroup = value;
		return set_target_kind(parser, TARGET_CGROUP);
	case OPTION_UNIT:
		options->target.unit = value;
		return set_target_kind(parser, TARGET_CGROUP);
	case OPTION_DESCENDANTS:
		options->target.descendants = true;
		return 0;
	case 'p':
		return add_pids(parser, value);
	case 'a':
		return set_target_kind(parser, TARGET_ALL);
	case 'h':
		parser->wants_help = true;
		return 0;
	default:
		return parser->own->take(parser->own->context, option, value, &parser->error);
	}
}

static int apply_setting(struct parser *parser, const struct setting_flag *flag,
			 struct jfr_settings *settings)
{
	struct error *error = &parser->error;

	switch (flag->option) {
	case OPTION_SET:
		return blame(parser, "--set", jfr_settings_assign(settings, flag->value, error));
	case OPTION_CPU:
		return blame(parser, "--cpu", jfr_settings_set_cpu(settings, flag->value, error));
	case OPTION_ALLOC:
		return blame(parser, "--alloc",
			     jfr_settings_set_alloc(settings, flag->value, error));
	case OPTION_RESIDENT:
		return blame(parser, "--resident",
			     jfr_settings_set_resident(settings, flag->value, error));
	case OPTION_STALLS:
		return blame(parser, "--stalls",
			     jfr_settings_set_stalls(settings, flag->value, error));
	default:
		jfr_settings_set_leaks(settings);
		return 0;
	}
}

static int apply_settings(struct parser *parser)
{
	int err = jfr_settings_load(&parser->options->settings, parser->settings_source,
				    &parser->error);

	if (!err && parser->own->preset)
		parser->own->preset(&parser->options->settings);
	for (size_t i = 0; !err && i < parser->setting_flags.count; i++) {
		const struct setting_flag *flag = &parser->setting_flags.items[i];

		err = apply_setting(parser, flag, &parser->options->settings) ?:
			      apply_setting(parser, flag, &parser->options->demanded);
	}
	return err;
}

static int check_target(struct parser *parser)
{
	const struct target_options *target = &parser->options->target;

	if (target->kind == TARGET_NONE)
		return refuse(&parser->error,
			      "nothing to record; add -- CMD, -p PID, --cgroup PATH or -a");
	if (target->user && target->kind != TARGET_COMMAND)
		return refuse(&parser->error, "--user says who runs a command; add -- CMD");
	if (target->no_children && (target->kind == TARGET_CGROUP || target->kind == TARGET_ALL))
		return refuse(&parser->error, "--no-children goes with -- CMD and -p only");
	if (target->descendants && (target->kind != TARGET_PROCESSES || target->no_children))
		return refuse(&parser->error,
			      "--descendants goes with -p only, and not with --no-children");
	return 0;
}

static int join_option_tables(struct parser *parser)
{
	size_t nr_own = 0, total;

	while (parser->own->long_options[nr_own].name)
		nr_own++;
	total = ARRAY_SIZE(shared_options) + nr_own + 1;
	/* "+" leaves CMD's options to CMD. */
	if (array_reserve(&parser->long_options, total, MEM_SETTINGS) ||
	    buffer_printf(&parser->short_options, "+:p:ah%s", parser->own->short_options))
		return refuse_memory(parser);
	memcpy(parser->long_options.items, shared_options, sizeof(shared_options));
	memcpy(parser->long_options.items + ARRAY_SIZE(shared_options), parser->own->long_options,
	       (nr_own + 1) * sizeof(struct option));
	return 0;
}

static int read_options(struct parser *parser, int argc, char **argv)
{
	int err = 0;

	while (!err && !parser->wants_help) {
		int option = options_next(argc, argv, (char *)parser->short_options.data,
					  parser->long_options.items, &parser->error);

		if (option == -1)
			break;
		err = option == '?' ? -EINVAL : take_option(parser, option, optarg);
	}
	return err;
}

static int parse(struct parser *parser, int argc, char **argv)
{
	int err = join_option_tables(parser);

	if (!err)
		err = read_options(parser, argc, argv);
	if (err || parser->wants_help)
		return err;
	if (optind < argc) {
		parser->options->target.command = argv + optind;
		err = set_target_kind(parser, TARGET_COMMAND);
	}
	if (!err)
		err = apply_settings(parser);
	return err ? err : check_target(parser);
}

/* A unit that does not exist is a wrong command line, which a service manager should not retry. */
static int find_unit(struct recorder_options *options)
{
	static char cgroup[PATH_MAX];
	struct error error;
	int err = systemd_find_cgroup(options->target.unit, cgroup, &error);

	options->target.cgroup = cgroup;
	if (!err)
		return OPTIONS_PARSED;
	message("%s", error.text);
	return err == -ENOENT ? EXIT_USAGE : EXIT_FAILURE;
}

int record_options_parse(int argc, char **argv, const struct own_options *own,
			 struct recorder_options *options)
{
	struct parser parser = {
		.own = own,
		.options = options,
		.short_options = BUFFER_INIT(MEM_SETTINGS),
		.settings_source = "default",
	};
	int err;

	*options = (struct recorder_options){ .arguments = argv };
	err = parse(&parser, argc, argv);
	array_free(&parser.long_options, MEM_SETTINGS);
	array_free(&parser.setting_flags, MEM_SETTINGS);
	buffer_free(&parser.short_options);
	if (!err && !parser.wants_help)
		return options->target.unit ? find_unit(options) : OPTIONS_PARSED;
	record_options_free(options);
	if (err)
		message("%s", parser.error.text);
	else
		printf("%s%s", own->usage, shared_usage);
	return err ? EXIT_USAGE : EXIT_SUCCESS;
}

void record_options_free(struct recorder_options *options)
{
	mem_free(MEM_SETTINGS, options->target.pids);
	options->target.pids = NULL;
}

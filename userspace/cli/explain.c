// SPDX-License-Identifier: GPL-2.0-or-later
/* jfrprof explain: says where the time of the slowest scopes and the longest waits went. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fit.h"
#include "base/macros.h"
#include "base/message.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/options.h"
#include "jfr/settings/value.h"
#include "report/formats/explanation.h"
#include "report/formats/units.h"
#include "report/load/load.h"
#include "report/load/naming.h"

static const char usage[] =
	"Usage: jfrprof explain FILE|DIR... [OPTION]...\n"
	"Say why a program was slow. Takes the slowest scopes and the longest waits that are not\n"
	"idle, and follows who woke whom back to where the time went. Record with --stalls 20ms.\n"
	"\n"
	"  --at TIME        only what was going on at TIME: 90s after the start, -5m before the\n"
	"                   end, 14:03:20 or '2026-01-31 14:03:20.5'\n"
	"  --thread THREAD  only this thread: a name, a glob or an id; may be repeated\n"
	"  --scope NAME     only scopes with this name or glob\n"
	"  --format FORMAT  text (the default) or json\n"
	"  --no-inline      count inlined functions as part of their callers\n"
	"  --symbols FILE|DIR, --debuginfod\n"
	"                   find debug files as 'jfrprof report' does\n"
	"  -h, --help       show this help\n"
	"\n"
	"Examples:\n"
	"  jfrprof explain app.jfr\n"
	"  jfrprof explain app.jfr --thread 'worker*' --at 14:03:20\n";

static const struct option long_options[] = {
	{ "at", required_argument, NULL, 'a' },
	{ "thread", required_argument, NULL, 't' },
	{ "scope", required_argument, NULL, 's' },
	{ "format", required_argument, NULL, 'f' },
	{ "no-inline", no_argument, NULL, 'N' },
	{ "symbols", required_argument, NULL, 'S' },
	{ "debuginfod", no_argument, NULL, 'D' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct explain_options {
	ARRAY(const char *) paths;
	struct filter filter;
	struct moment at;
	const char *scope;
	bool as_json;
	struct naming_options naming;
	bool no_inline;
};

static int add_path(struct explain_options *options, const char *path, struct error *error)
{
	const char **slot = array_push(&options->paths, MEM_REPORT);

	if (!slot)
		return refuse(error, "out of memory");
	*slot = path;
	return 0;
}

static int take_option(int option, const char *value, struct explain_options *options,
		       struct error *error)
{
	struct error cause;

	switch (option) {
	case '?':
		return -EINVAL;
	case 'a':
		return moment_parse(value, &options->at, &cause) ?
			       refuse(error, "--at: %s", cause.text) :
			       0;
	case 't':
		return filter_add_thread(&options->filter, value) ? refuse(error, "out of memory") :
								    0;
	case 's':
		options->scope = value;
		return 0;
	case 'N':
		options->no_inline = true;
		return 0;
	case 'S':
		return naming_add_path(&options->naming, value) ? refuse(error, "out of memory") :
								  0;
	case 'D':
		options->naming.may_download = true;
		return 0;
	case 'f':
		options->as_json = jfr_is_word(value, "json");
		if (!options->as_json && !jfr_is_word(value, "text"))
			return refuse(error, "--format: '%s' is not a format; use text or json",
				      value);
		return 0;
	default:
		return add_path(options, value, error);
	}
}

static int parse(int argc, char **argv, struct explain_options *options)
{
	struct error error;
	int option, err = 0;

	while (!err && (option = options_next(argc, argv, "-:h", long_options, &error)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		err = take_option(option, optarg, options, &error);
	}
	for (; !err && optind < argc; optind++)
		err = add_path(options, argv[optind], &error);
	if (!err && !options->paths.count)
		err = refuse(&error, "explain needs a recording: jfrprof explain FILE");
	if (!err)
		return OPTIONS_PARSED;
	message("%s", error.text);
	return EXIT_USAGE;
}

static int load(struct profile *profile, const struct explain_options *options, struct error *error)
{
	struct places places;
	struct load_options how = { .filter = &options->filter,
				    .frames = { .places = &places,
						.no_inline = options->no_inline } };
	struct inputs inputs = { 0 };
	int err = inputs_open(&inputs, options->paths.items, options->paths.count, error);
	const struct input_list sides[NR_SIDES] = { { inputs.files.items, inputs.files.count } };

	profile->history.is_detailed = true;
	places_init(&places);
	err = err ?: naming_find(&places, &options->naming, !options->no_inline, sides, error);
	if (!err)
		err = profile_load(profile, inputs.files.items, inputs.files.count, &how, error);
	places_free(&places);
	inputs_close(&inputs);
	return err;
}

static int make_question(const struct explain_options *options, const struct facts *facts,
			 struct question *question, struct error *error)
{
	*question = (struct question){
		.scope = options->scope,
		.may_be_idle = options->at.kind || options->filter.threads.count,
	};
	if (!options->at.kind)
		return 0;
	question->at_ns = moment_resolve(options->at, facts->start_ns, facts->end_ns);
	if (question->at_ns + (int64_t)NSEC_PER_SEC > facts->start_ns &&
	    question->at_ns <= facts->end_ns)
		return 0;
	return refuse(error, "--at %s is outside the recording, which runs from %s to %s",
		      as_moment(question->at_ns).text, as_moment(facts->start_ns).text,
		      as_moment(facts->end_ns).text);
}

static const char *why_nothing(const struct profile *profile, const struct question *question)
{
	if (question->scope)
		return "Nothing to explain: no scope of that name was open then in those threads. 'jfrprof report --view latency' lists the scopes.";
	if (!profile->facts.enabled[VIEW_STALLS])
		return "Nothing to explain: waits were not recorded. Record with --stalls 20ms.";
	if (question->may_be_idle)
		return "Nothing to explain: no stall or scope fits --thread and --at. 'jfrprof report --view wall' shows all of each thread's time.";
	return "Nothing to explain: there is no scope, and no stall that is not idle. --thread explains an idle one, and 'jfrprof report --view wall' shows CPU time and short waits.";
}

/* What can make an answer less than whole. */
static void remark(const struct profile *profile, const struct findings *findings)
{
	const struct facts *facts = &profile->facts;

	if (facts->damaged_bytes)
		message("warning: %s of the input could not be read",
			as_bytes(facts->damaged_bytes).text);
	if (findings->list.count && !facts->enabled[VIEW_STALLS] &&
	    finding_is_deadlock(findings->list.items))
		message("waits were not recorded, so a deadlock's times count only from when it was first seen; record with --stalls 20ms");
	else if (findings->list.count && !facts->enabled[VIEW_STALLS])
		message("waits were not recorded, so they are unexplained; record with --stalls 20ms");
	if (findings->list.count && !facts->enabled[VIEW_CPU])
		message("CPU time was not recorded, so it is unexplained; record with --cpu 10ms");
	if (profile->history.has_forgotten)
		message("of so many waits only the longest were kept; a shorter dump explains more");
}

static int write_text(const struct profile *profile, const struct findings *findings,
		      const struct question *question)
{
	FILE *out = fit_open(STDOUT_FILENO, fit_width_of(STDOUT_FILENO));
	int err = out ? explanation_write_text(profile, findings, out) : -errno;

	if (out && !findings->list.count)
		fprintf(out, "%s\n", why_nothing(profile, question));
	return out && fclose(out) ? -errno : err;
}

static int explain(const struct profile *profile, const struct explain_options *options,
		   struct error *error)
{
	struct findings findings = { 0 };
	struct question question;
	int err = make_question(options, &profile->facts, &question, error);

	if (err)
		return err;
	err = findings_make(&findings, profile, &question);
	if (!err && options->as_json) {
		err = explanation_write_json(profile, &findings, stdout);
		putchar('\n');
		if (!findings.list.count)
			message("%s", why_nothing(profile, &question));
	} else if (!err) {
		err = write_text(profile, &findings, &question);
	}
	remark(profile, &findings);
	findings_free(&findings);
	return err ? refuse(error, "cannot explain: %s", strerror(-err)) : 0;
}

int explain_main(int argc, char **argv)
{
	struct explain_options options = { 0 };
	int status = parse(argc, argv, &options);

	if (status == OPTIONS_PARSED) {
		struct catalog catalog;
		struct profile profile;
		struct error error;

		catalog_init(&catalog);
		profile_init(&profile, &catalog);
		status = EXIT_SUCCESS;
		if (load(&profile, &options, &error) || explain(&profile, &options, &error)) {
			message("%s", error.text);
			status = EXIT_FAILURE;
		}
		profile_free(&profile);
		catalog_free(&catalog);
	}
	array_free(&options.paths, MEM_REPORT);
	filter_free(&options.filter);
	naming_options_free(&options.naming);
	return status;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* jfrprof report: reads recordings and writes one view of them in one format. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fit.h"
#include "base/macros.h"
#include "base/message.h"
#include "base/whole_file.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/report_options.h"
#include "report/formats/describe_memory.h"
#include "report/formats/ranking.h"
#include "report/formats/report.h"
#include "report/formats/units.h"
#include "report/load/load.h"

#define PROGRESS_DELAY_NS (300 * NSEC_PER_MSEC)
#define PROGRESS_INTERVAL_NS (100 * NSEC_PER_MSEC)
#define TITLE_FILES 3
#define SCOPES_IN_PAGE 100000
#define EXIT_GREW 3

/* A line on a terminal that overwrites itself. */
struct progress {
	uint64_t due_ns;
	bool shown;
};

static void show_progress(void *context, double done)
{
	struct progress *progress = context;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns < progress->due_ns)
		return;
	fprintf(stderr, "\rjfrprof: reading, %3.0f%%", 100 * done);
	*progress = (struct progress){ now_ns + PROGRESS_INTERVAL_NS, true };
}

static void hide_progress(struct progress *progress)
{
	if (progress->shown)
		fprintf(stderr, "\r%*s\r", (int)strlen("jfrprof: reading, 100%"), "");
	progress->shown = false;
}

static void warn_of_flaw(void *progress, const struct input *input,
			 const struct jfr_parsed_chunk *chunk)
{
	hide_progress(progress);
	if (chunk->damage)
		message("warning: %s: skipped %s at offset %" PRIu64 ": %s", input->name,
			as_bytes(chunk->size).text, chunk->offset, chunk->damage);
	else if (chunk->undeclared_events)
		message("warning: %s: skipped %s of undeclared types in the chunk at offset %" PRIu64
			"; it may be damaged",
			input->name, as_counted(chunk->undeclared_events, "event").text,
			chunk->offset);
	else
		message("warning: %s: the chunk at offset %" PRIu64
			" is unfinished; it is read up to its last flush",
			input->name, chunk->offset);
}

static struct frame_options frame_options_of(const struct report_options *options,
					     struct places *places)
{
	bool by_line = options->by == RANK_BY_LINE;

	return (struct frame_options){
		.places = places,
		.detail = options->format->needs_addresses	     ? DETAIL_ADDRESS :
			  by_line || options->format->needs_timeline ? DETAIL_LINE :
								       DETAIL_FUNCTION,
		.by_line = by_line,
		.no_inline = options->no_inline,
	};
}

static int load_inputs(struct profile *profile, const struct input_list *inputs,
		       const struct report_options *options, struct places *places,
		       struct progress *progress, struct error *error)
{
	struct load_options how = {
		.filter = &options->filter,
		.keep_timeline = options->format->needs_timeline,
		.merge_builds = options->baseline.paths.count > 0,
		.frames = frame_options_of(options, places),
		.on_flaw = warn_of_flaw,
		.on_progress = isatty(STDERR_FILENO) ? show_progress : NULL,
		.context = progress,
	};
	int err;

	profile->keeps_threads = options->format->needs_threads;
	profile->keeps_wall = options->view == VIEW_WALL || options->format->needs_timeline ||
			      (options->view == VIEW_SUMMARY && !options->format->is_wrapped);
	profile->roots = options->format->is_bare ? options->by : RANK_BY_FUNCTION;
	profile->log.keeps_all = options->format->needs_events;
	profile->log.most_scopes = options->format->needs_timeline ? SCOPES_IN_PAGE : 0;
	err = profile_load(profile, inputs->items, inputs->count, &how, error);
	hide_progress(progress);
	return err;
}

/* As "explain" loads it, so that the page has the same findings. */
static int load_history(struct profile *explained, const struct input_list *inputs,
			const struct report_options *options, struct places *places,
			struct error *error)
{
	struct load_options how = { .filter = &options->filter,
				    .frames = { .places = places,
						.no_inline = options->no_inline } };

	explained->history.is_detailed = true;
	return profile_load(explained, inputs->items, inputs->count, &how, error);
}

/* Debug files are read once for all. @baseline and @explained stay empty unless they are needed. */
static int load_files(struct profile *profile, struct profile *baseline, struct profile *explained,
		      const struct report_options *options, struct error *error)
{
	const struct path_list *files[NR_SIDES] = { &options->files, &options->baseline };
	struct profile *profiles[NR_SIDES] = { profile, baseline };
	bool wants_lines = options->view != VIEW_MEMORY &&
			   (!options->no_inline || frame_options_of(options, NULL).detail);
	struct progress progress = { .due_ns = clock_ns(CLOCK_MONOTONIC) + PROGRESS_DELAY_NS };
	struct inputs inputs[NR_SIDES] = { 0 };
	struct input_list sides[NR_SIDES] = { 0 };
	struct places places;
	int err = 0;

	places_init(&places);
	for (int side = 0; side < NR_SIDES && !err && files[side]->paths.count; side++) {
		err = inputs_open(&inputs[side], files[side]->paths.items, files[side]->paths.count,
				  error);
		sides[side] =
			(struct input_list){ inputs[side].files.items, inputs[side].files.count };
	}
	err = err ?: naming_find(&places, &options->naming, wants_lines, sides, error);
	for (int side = 0; side < NR_SIDES && !err && files[side]->paths.count; side++)
		err = load_inputs(profiles[side], &sides[side], options, &places, &progress, error);
	if (!err && options->format->needs_timeline &&
	    (profile_has(profile, VIEW_STALLS) || profile_has(profile, VIEW_LATENCY) ||
	     profile->incidents.list.count))
		err = load_history(explained, &sides[0], options, &places, error);
	for (int side = 0; side < NR_SIDES; side++)
		inputs_close(&inputs[side]);
	places_free(&places);
	return err;
}

static uint32_t title_of(struct catalog *catalog, const struct path_list *files)
{
	struct buffer title = BUFFER_INIT(MEM_REPORT);
	uint32_t id;

	for (size_t i = 0; i < MIN(files->paths.count, TITLE_FILES); i++)
		buffer_printf(&title, "%s%s", i ? ", " : "", files->paths.items[i]);
	if (files->paths.count > TITLE_FILES)
		buffer_printf(&title, " and %zu more", files->paths.count - TITLE_FILES);
	id = title.size && !title.failed ? catalog_add_string(catalog, (char *)title.data) : 0;
	buffer_free(&title);
	return id;
}

/* Collapsed stacks have no place for words, and pprof hides its comments. */
static void remark_on_stderr(const struct report *report)
{
	const char *emptiness = describe_emptiness(report, report->view);
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	describe_quality(report->profile, report->view, &lines);
	if (emptiness)
		message("%s", emptiness);
	if (!lines.failed && (!emptiness || report->profile->facts.broken_off ||
			      describe_empty_memory(report->profile, report->view))) {
		struct buffer remark = BUFFER_INIT(MEM_REPORT);
		char *rest = (char *)lines.data, *label;

		while ((label = strsep(&rest, "\t")) && rest)
			buffer_printf(&remark, "%s%s: %s.", remark.size ? " " : "", label,
				      strsep(&rest, "\n"));
		if (!remark.failed)
			message("%s", remark.data);
		buffer_free(&remark);
	}
	buffer_free(&lines);
}

/* Collapsed stacks count periods, where the other formats have times too. */
static void warn_of_mixed_periods(const struct report *report)
{
	const struct facts *after = &report->profile->facts;
	const struct facts *before = report->baseline ? &report->baseline->facts : after;
	uint64_t shortest_ns = MIN(before->shortest_period_ns, after->shortest_period_ns);
	uint64_t longest_ns = MAX(before->longest_period_ns, after->longest_period_ns);

	if (shortest_ns && shortest_ns != longest_ns)
		message("warning: the counts mix periods of %s to %s; the other formats weigh them by time",
			as_duration(shortest_ns).text, as_duration(longest_ns).text);
}

static int refuse_output(const struct report_options *options, int err, struct error *error)
{
	return refuse(error, "cannot write %s: %s",
		      options->output ? options->output : "to standard output", strerror(-err));
}

static int write_report(const struct report *report, const struct report_options *options, int fd,
			struct error *error)
{
	int width = options->format->is_wrapped && !options->output ? fit_width_of(fd) : 0, err;
	FILE *out = fit_open(fd, width);

	if (!out)
		return refuse_output(options, -errno, error);
	err = options->format->write(report, out);
	if (!err && ferror(out))
		err = errno ? -errno : -EIO;
	if (fclose(out) && !err)
		err = -errno;
	if (err)
		return refuse_output(options, err, error);
	if (options->format->is_bare)
		remark_on_stderr(report);
	if (options->format->counts_periods && report->view == VIEW_CPU)
		warn_of_mixed_periods(report);
	return 0;
}

/* Returns EXIT_GREW or 0, having said why; or -errno. */
static int judge_growth(const struct report *report, double most, struct error *error)
{
	enum view view = report->view == VIEW_SUMMARY ? VIEW_CPU : report->view;
	const struct profile *after = report->profile, *before = report->baseline;
	uint64_t was = shown_total(report, before, view),
		 growth = shown_total(report, after, view) - was;
	uint64_t margin =
		estimate_error(after->totals[view].variance + before->totals[view].variance);
	bool is_above = (int64_t)growth > most * was, fails = is_above && growth > margin;

	if (!was_recorded(before, view) || !was_recorded(after, view))
		return refuse(error,
			      "cannot judge --view %s: it was not measured in both recordings",
			      view_table[view].name);
	message("%s: %s from %s, with a sampling error of %s: %s %g%%", view_table[view].title,
		as_change(view, growth).text, as_weight(view, was).text,
		as_weight(view, margin).text,
		fails	 ? "above" :
		is_above ? "too few samples to tell it from" :
			   "not above",
		100 * most);
	return fails ? EXIT_GREW : 0;
}

/* Returns as judge_growth() does. */
static int make_report(const struct report_options *options, int fd, struct error *error)
{
	struct profile profile, baseline, explained;
	struct report report = { .profile = &profile,
				 .view = options->view,
				 .by = options->by,
				 .top = options->top,
				 .shows_idle = options->shows_idle };
	struct catalog catalog;
	int err;

	if (options->format->is_binary && isatty(fd))
		return refuse(error, "%s is binary; write it to a file with -o FILE%s",
			      options->format->name, options->format->extensions[0]);
	catalog_init(&catalog);
	profile_init(&profile, &catalog);
	profile_init(&baseline, &catalog);
	profile_init(&explained, &catalog);
	report.title = title_of(&catalog, &options->files);
	report.baseline_title = title_of(&catalog, &options->baseline);
	report.baseline = options->baseline.paths.count ? &baseline : NULL;
	err = load_files(&profile, &baseline, &explained, options, error);
	report.explained = explained.history.is_detailed ? &explained : NULL;
	if (!err)
		err = write_report(&report, options, fd, error);
	if (!err && options->most_growth >= 0)
		err = judge_growth(&report, options->most_growth, error);
	profile_free(&explained);
	profile_free(&baseline);
	profile_free(&profile);
	catalog_free(&catalog);
	return err;
}

/* Whatever its name, and whether or not it is one of the inputs. */
static bool holds_recording(const char *path)
{
	struct error ignored;
	struct input input;
	struct stat status;
	bool is_recording;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || input_open(&input, path, &ignored))
		return false;
	is_recording = !input_check_signature(&input, &ignored);
	close(input.fd);
	return is_recording;
}

static bool is_among(const char *path, const struct path_list *files)
{
	struct stat wanted, each;

	if (stat(path, &wanted) || !S_ISREG(wanted.st_mode))
		return false;
	for (size_t i = 0; i < files->paths.count; i++)
		if (!stat(files->paths.items[i], &each) && each.st_dev == wanted.st_dev &&
		    each.st_ino == wanted.st_ino)
			return true;
	return false;
}

static int make_report_file(const struct report_options *options, struct error *error)
{
	const char *path = options->output;
	struct whole_file file;
	int err, result;

	if (holds_recording(path) || is_among(path, &options->files) ||
	    is_among(path, &options->baseline))
		return refuse(error,
			      "the report would replace the recording %s; give -o another name",
			      path);
	err = whole_file_open(&file, path, 0666);
	if (err)
		return refuse_output(options, err, error);
	result = make_report(options, file.fd, error);
	if (result < 0) {
		whole_file_discard(&file);
		return result;
	}
	err = whole_file_commit(&file);
	return err ? refuse_output(options, err, error) : result;
}

int report_main(int argc, char **argv)
{
	struct report_options options;
	struct error error;
	int status = report_options_parse(argc, argv, &options);

	if (status == OPTIONS_PARSED) {
		int err = options.output ? make_report_file(&options, &error) :
					   make_report(&options, STDOUT_FILENO, &error);

		if (err < 0)
			message("%s", error.text);
		status = err < 0 ? EXIT_FAILURE : err;
	}
	report_options_free(&options);
	return status;
}

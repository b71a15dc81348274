// SPDX-License-Identifier: GPL-2.0-or-later
/* The json format: the head of a report, and the tables of the views that are made of stacks. */
#include <errno.h>

#include "base/macros.h"
#include "report/export/json_parts.h"
#include "report/formats/describe_memory.h"
#include "report/formats/ranking.h"

#define SCHEMA 1

struct section {
	struct json *json;
	const struct report *report;
	const struct profile *profile;
	const struct catalog *catalog;
	enum view view;
};

static void write_weight(const struct section *section, const char *key, const char *key_before,
			 uint64_t weight, uint64_t before)
{
	json_integer(section->json, key, weight);
	if (section->report->baseline)
		json_integer(section->json, key_before, before);
}

static void write_amount(const struct section *section, const struct amount *amount,
			 uint64_t before)
{
	struct json *json = section->json;
	enum view view = section->view;

	write_weight(section, "total", "total_before", amount->weight, before);
	if (view != VIEW_WALL)
		json_integer(json, "count", amount->count);
	if (view_has_errors(section->profile, view))
		json_integer(json, "error", estimate_error(amount->variance));
	if (view_table[view].is_snapshot)
		json_integer(json, "oldest_ns", amount->longest);
	if (view_has_growth(section->profile, view))
		json_integer(json, "growth", amount->growth);
	if (view == VIEW_LATENCY || view == VIEW_STALLS)
		json_integer(json, "max_ns", amount->longest);
}

static void write_function(const struct section *section, const struct rank *rank)
{
	json_string(section->json, "name",
		    catalog_function_label(section->catalog, rank->function));
	json_string(section->json, "module",
		    catalog_function_module(section->catalog, rank->function));
	json_string(section->json, "origin",
		    code_origin_names[catalog_function(section->catalog, rank->function)->origin]);
	write_weight(section, "self", "self_before", rank->amount.weight, rank->baseline_weight);
	write_weight(section, "total", "total_before", rank->total, rank->baseline_total);
}

static void write_label(const struct section *section, const struct rank *rank)
{
	json_string(section->json, "label",
		    rank->key.label ? catalog_string(section->catalog, rank->key.label) : NULL);
	write_amount(section, &rank->amount, rank->baseline_weight);
}

static void write_kind(const struct section *section, const struct rank *rank)
{
	struct distribution *durations = profile_scope_times(section->profile, rank->key.label);

	write_label(section, rank);
	if (section->view != VIEW_LATENCY || !durations)
		return;
	json_integer(section->json, "median_ns", distribution_percentile(durations, 50));
	json_integer(section->json, "p99_ns", distribution_percentile(durations, 99));
}

static void write_site(const struct section *section, const struct rank *rank)
{
	write_label(section, rank);
	if (section->view == VIEW_STALLS)
		json_bool(section->json, "ongoing", rank->key.open);
	json_write_stack(section->json, section->catalog, rank->key.stack);
}

static void write_thread(const struct section *section, const struct rank *rank)
{
	json_write_thread(section->json, section->profile, rank->key.thread);
	json_integer(section->json, "total", rank->amount.weight);
}

static void write_name(const struct section *section, const struct rank *rank)
{
	json_string(section->json, "name", catalog_string(section->catalog, rank->key.label));
	json_integer(section->json, "members", rank->amount.count);
	write_weight(section, "total", "total_before", rank->amount.weight, rank->baseline_weight);
}

/* Frees @ranking, and passes on @err, which is from making it. */
static int write_table(const struct section *section, const char *key, struct ranking *ranking,
		       int err,
		       void (*write_row)(const struct section *section, const struct rank *rank))
{
	json_begin_array(section->json, key);
	for (size_t i = 0; i < MIN(ranking->ranks.count, section->report->top) && !err; i++) {
		json_begin_object(section->json, NULL);
		write_row(section, &ranking->ranks.items[i]);
		json_end_object(section->json);
	}
	json_end_array(section->json);
	ranking_free(ranking);
	return err;
}

static int write_stack_view(const struct section *section)
{
	const struct report *report = section->report;
	enum view view = section->view;
	struct ranking rows = { 0 };
	int err;

	json_string(section->json, "unit", view_table[view].in_bytes ? "bytes" : "ns");
	write_amount(section, &section->profile->totals[view],
		     report->baseline ? report->baseline->totals[view].weight : 0);
	err = write_table(section, "functions", &rows, rank_functions(report, view, &rows),
			  write_function);
	err = err   ?:
		      write_table(section, "labels", &rows,
				  rank_cells(report, view, BY_LABEL, &rows), write_kind);
	err = err   ?:
		      write_table(section, "stacks", &rows,
				  rank_cells(report, view, BY_STACK, &rows), write_site);
	err = err   ?:
		      write_table(section, "threads", &rows, rank_threads(report, view, &rows),
				  write_thread);
	err = err   ?:
		      write_table(section, "thread_names", &rows,
				  rank_names(report, view, RANK_BY_THREAD, &rows), write_name);
	err = err   ?:
		      write_table(section, "programs", &rows,
				  rank_names(report, view, RANK_BY_PROCESS, &rows), write_name);
	return err ?: view == VIEW_STALLS ? json_write_stalls(section->json, report) : 0;
}

static int write_view(struct json *json, const struct report *report, enum view view)
{
	struct section section = { json, report, report->profile, report->profile->catalog, view };
	const char *emptiness = describe_emptiness(report, view);
	int err = 0;

	json_begin_object(json, view_table[view].name);
	json_string(json, "empty", emptiness);
	if (view == VIEW_INCIDENTS)
		err = json_write_incidents(json, report);
	else if (view == VIEW_MEMORY)
		json_write_memory(json, report);
	else if (!emptiness)
		err = write_stack_view(&section);
	else if (view == VIEW_STALLS && report->profile->wait_totals.short_waits[false].ns)
		err = json_write_stalls(json, report);
	if (view_table[view].is_snapshot)
		json_write_live_details(json, report, view);
	json_end_object(json);
	return err;
}

static int write_notes(struct json *json, const struct profile *profile, enum view view)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	char *rest, *label;
	int err;

	describe_recording(profile, &lines);
	describe_quality(profile, view, &lines);
	err = lines.failed ? -ENOMEM : 0;
	json_begin_array(json, "notes");
	for (rest = err ? NULL : (char *)lines.data; (label = strsep(&rest, "\t")) && rest;) {
		json_begin_object(json, NULL);
		json_string(json, "label", label);
		json_string(json, "text", strsep(&rest, "\n"));
		json_end_object(json);
	}
	json_end_array(json);
	buffer_free(&lines);
	return err;
}

static void write_known(struct json *json, const char *key, const struct catalog *catalog,
			uint32_t string)
{
	json_string(json, key, string ? catalog_string(catalog, string) : NULL);
}

static int write_recording(struct json *json, const char *key, const struct profile *profile,
			   enum view view)
{
	const struct catalog *catalog = profile->catalog;
	const struct facts *facts = &profile->facts;
	uint64_t lost = 0;
	int err;

	json_begin_object(json, key);
	json_integer(json, "start_ns", facts->start_ns);
	json_integer(json, "end_ns", facts->end_ns);
	json_integer(json, "from_ns", facts->from_ns);
	json_integer(json, "to_ns", facts->to_ns);
	json_integer(json, "recorded_ns", facts->recorded_ns);
	write_known(json, "target", catalog, facts->target);
	write_known(json, "host", catalog, facts->host);
	write_known(json, "filter", catalog, facts->filter);
	json_begin_object(json, "labels");
	for (size_t i = 0; i < facts->label_count; i++)
		json_string(json, catalog_string(catalog, facts->labels[i].key),
			    catalog_string(catalog, facts->labels[i].value));
	json_end_object(json);
	for (size_t i = 0; i < facts->losses.count; i++)
		lost += facts->losses.items[i].count;
	json_integer(json, "lost_or_thinned", lost);
	json_bool(json, "unfinished", facts->is_growing || facts->broken_off);
	err = write_notes(json, profile, view);
	json_end_object(json);
	return err;
}

int report_write_json(const struct report *report, FILE *out)
{
	struct json json = { .out = out };
	int err;

	json_begin_object(&json, NULL);
	json_integer(&json, "schema", SCHEMA);
	err = write_recording(&json, "recording", report->profile, report->view);
	if (!err && report->baseline)
		err = write_recording(&json, "before", report->baseline, report->view);
	json_begin_object(&json, "views");
	for (enum view view = 0; view < VIEW_SUMMARY && !err; view++)
		if (report->view == view || report->view == VIEW_SUMMARY)
			err = write_view(&json, report, view);
	json_end_object(&json);
	json_end_object(&json);
	fputc('\n', out);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* What the page shows one by one: incidents, findings, waits and scopes, in the text's own words. */
#include <errno.h>
#include <stdlib.h>

#include "base/macros.h"
#include "report/formats/explanation.h"
#include "report/formats/text.h"
#include "report/page/page_data.h"

#define MOST_INCIDENTS 100
#define MOST_WAITS 10000 /* that are idle, and as many that are not */
#define MOST_CAUSES 300

int page_write_printed(struct json *json, const char *key, const struct report *report,
		       const void *subject,
		       int (*print)(const struct report *report, const void *subject, FILE *out))
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	int err = out ? print(report, subject, out) : -ENOMEM;

	if (out && fclose(out))
		err = -ENOMEM;
	json_string(json, key, size && !err ? text + strspn(text, "\n") : NULL);
	free(text);
	return err;
}

static void write_span(const struct profile *profile, int64_t start_ns, int64_t length_ns,
		       struct json *json)
{
	json_integer(json, "start", start_ns - profile->facts.start_ns);
	json_integer(json, "length", length_ns);
}

static int write_title(struct buffer *title, struct json *json)
{
	int err = title->failed ? -ENOMEM : 0;

	json_string(json, "title", err ? "" : (const char *)title->data);
	buffer_free(title);
	return err;
}

static int print_incident(const struct report *report, const void *incident, FILE *out)
{
	return text_print_incident(report, incident, out);
}

static int write_incidents(const struct report *report, bool grave, struct json *json)
{
	const struct profile *profile = report->profile;
	struct incident_choice choice = incidents_choose(
		&profile->incidents, MIN(profile->incidents.list.count, MOST_INCIDENTS));
	const struct incident *incident;
	int err = 0;

	while (!err && (incident = incident_choice_next(&choice))) {
		struct buffer title = BUFFER_INIT(MEM_REPORT);

		if ((incident->kind <= INCIDENT_DEADLOCK) != grave)
			continue;
		describe_incident(profile->catalog, incident, &title);
		json_begin_object(json, NULL);
		json_bool(json, "isIncident", true);
		json_bool(json, "isGrave", grave);
		write_span(profile, incident->time_ns, 0, json);
		err = write_title(&title, json) ?:
			      page_write_printed(json, "text", report, incident, print_incident);
		json_end_object(json);
	}
	return err;
}

static int print_finding(const struct report *report, const void *finding, FILE *out)
{
	return explanation_write_finding(report->explained, finding, out);
}

static bool is_same_wait(const struct wait *a, const struct wait *b)
{
	return a->tid == b->tid && a->start_ns == b->start_ns && a->sort == b->sort;
}

static int write_findings(const struct report *report, const struct wait_list *waits,
			  struct json *json)
{
	struct findings findings = { 0 };
	int err = findings_make(&findings, report->explained, &(struct question){ 0 });

	for (size_t i = 0; i < findings.list.count && !err; i++) {
		const struct finding *finding = &findings.list.items[i];
		const struct wait *subject = &finding->subject;
		struct buffer title = BUFFER_INIT(MEM_REPORT);

		if (finding->like != i)
			continue;
		describe_finding(report->explained, finding, &title);
		json_begin_object(json, NULL);
		json_bool(json, "isGrave", finding_is_deadlock(finding));
		json_string(
			json, "view",
			view_table[subject->sort == SORT_SCOPE ? VIEW_LATENCY : VIEW_STALLS].name);
		write_span(report->profile, subject->start_ns, wait_length(subject), json);
		for (size_t place = 0; place < waits->count; place++)
			if (is_same_wait(&waits->items[place], subject))
				json_integer(json, "wait", place);
		err = write_title(&title, json) ?:
			      page_write_printed(json, "text", report, finding, print_finding);
		json_end_object(json);
	}
	findings_free(&findings);
	return err;
}

static int print_cause(const struct report *report, const void *subject, FILE *out)
{
	const struct wait *wait = subject;
	struct wait_range twins =
		history_waits(&report->explained->history, wait->tid, wait->start_ns, wait->end_ns);
	struct finding finding = { 0 };
	int err = 0;

	for (const struct wait *twin = twins.first;
	     twin < twins.end && !finding.causes.count && !err; twin++)
		if (is_same_wait(twin, wait))
			err = finding_make(&finding, report->explained, twin) ?:
				      print_finding(report, &finding, out);
	finding_free(&finding);
	return err;
}

static int write_waits(const struct report *report, const struct wait_list *waits,
		       struct json *json)
{
	size_t causes[2] = { 0 };
	int err = 0;

	json_begin_array(json, "waits");
	for (const struct wait *wait = waits->items; wait < waits->items + waits->count && !err;
	     wait++) {
		json_begin_object(json, NULL);
		write_span(report->profile, wait->start_ns, wait_length(wait), json);
		json_integer(json, "thread", wait->thread);
		json_integer(json, "label", wait->label);
		json_integer(json, "stack", wait->stack);
		json_integer(json, "holder", wait->holder);
		json_integer(json, "waker", wait->waker);
		json_integer(json, "wakerStack", wait->waker_stack);
		json_bool(json, "idle", wait_is_idle(wait));
		json_bool(json, "ongoing", wait->is_ongoing);
		if (report->explained && causes[wait_is_idle(wait)]++ < MOST_CAUSES)
			err = page_write_printed(json, "cause", report, wait, print_cause);
		json_end_object(json);
	}
	json_end_array(json);
	return err;
}

/* Longest first. Returns as the others do, and sets @lacks_some. */
static int choose_waits(const struct history *history, struct wait_list *waits, bool *lacks_some)
{
	int err = list_longest_stalls(history, true, SIZE_MAX, waits);
	size_t kept = 0, counts[2] = { 0 };

	for (size_t i = 0; i < waits->count; i++)
		if (counts[wait_is_idle(&waits->items[i])]++ < MOST_WAITS)
			waits->items[kept++] = waits->items[i];
	*lacks_some = kept < waits->count || history->has_forgotten;
	waits->count = kept;
	return err;
}

static void write_scopes(const struct profile *profile, struct json *json)
{
	json_begin_array(json, "scopeTimes");
	map_for_each(slot, &profile->scope_times)
	{
		json_begin_object(json, NULL);
		json_integer(json, "name", slot->key);
		json_integer(json, "p50", distribution_percentile(slot->pointer, 50));
		json_integer(json, "p99", distribution_percentile(slot->pointer, 99));
		json_end_object(json);
	}
	json_end_array(json);
	if (profile->log.is_full)
		return;
	json_begin_array(json, "scopes");
	for (size_t i = 0; i < profile->log.waits.count; i++) {
		const struct wait *scope = &profile->log.waits.items[i];

		json_begin_object(json, NULL);
		write_span(profile, scope->start_ns, wait_length(scope), json);
		json_integer(json, "thread", scope->thread);
		json_integer(json, "name", scope->label);
		json_integer(json, "stack", scope->stack);
		json_integer(json, "count", scope->merged_count + 1);
		json_end_object(json);
	}
	json_end_array(json);
}

/* A baseline has none of these. */
int page_write_moments(const struct report *report, const struct profile *profile,
		       struct json *json)
{
	bool is_own = profile == report->profile, lacks_waits = false;
	struct wait_list waits = { 0 };
	int err = is_own ? choose_waits(&profile->history, &waits, &lacks_waits) : 0;

	json_bool(json, "lacksWaits", lacks_waits);
	err = err ?: write_waits(report, &waits, json);
	json_begin_array(json, "cards");
	if (is_own && !err)
		err = write_incidents(report, true, json);
	if (is_own && !err && report->explained)
		err = write_findings(report, &waits, json);
	if (is_own && !err)
		err = write_incidents(report, false, json);
	json_end_array(json);
	if (is_own)
		write_scopes(profile, json);
	array_free(&waits, MEM_REPORT);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The html format: one page that holds its style, its scripts and the profile as JSON.
 * page/model.js describes the JSON.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/escape.h"
#include "base/macros.h"
#include "report/formats/report.h"
#include "report/formats/units.h"

/* Defines @name as the text of the files. mk/report.mk lists them, so that this is rebuilt. */
#define EMBED(name, files)                                                                        \
	__asm__(".pushsection .rodata.page, \"a\"\n" #name ":\n" files ".byte 0\n.popsection\n"); \
	extern const char name[] __attribute__((visibility("hidden")))
#define PAGE_FILE(file) ".incbin \"userspace/report/page/" file "\"\n"

EMBED(page_markup, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_script, PAGE_FILE("units.js") PAGE_FILE("model.js") PAGE_FILE("flame.js")
			   PAGE_FILE("timeline.js") PAGE_FILE("page.js"));

static void write_names(const struct catalog *catalog, FILE *out)
{
	fputs("\"strings\":[\"\"", out);
	for (uint32_t id = 1; id <= intern_count(&catalog->strings); id++) {
		fputc(',', out);
		escape_json(catalog_string(catalog, id), out);
	}
	fputs("],\n\"functions\":[null", out);
	for (uint32_t id = 1; id <= intern_count(&catalog->functions); id++) {
		const struct catalog_function *function = catalog_function(catalog, id);

		fprintf(out, ",[%u,%u,%u]", function->label,
			catalog_module(catalog, function->module)->name, function->origin);
	}
	fputs("],\n\"threads\":[", out);
	for (uint32_t id = 0; id <= intern_count(&catalog->threads); id++) {
		const struct catalog_thread *thread = catalog_thread(catalog, id);

		fprintf(out, "%s[%u,%u,%u,%u]", id ? "," : "", thread->name, thread->tid,
			thread->process_name, thread->pid);
	}
	fputs("],\n", out);
}

/* How many frames at the root end are the same. */
static uint32_t shared_frames(const struct catalog_stack *a, const struct catalog_stack *b)
{
	uint32_t shared = 0;

	while (shared < MIN(a->depth, b->depth) &&
	       a->functions[a->depth - 1 - shared] == b->functions[b->depth - 1 - shared])
		shared++;
	return shared;
}

static int compare_from_root(const void *left, const void *right, void *catalog)
{
	const struct catalog_stack *a = catalog_stack(catalog, *(const uint32_t *)left);
	const struct catalog_stack *b = catalog_stack(catalog, *(const uint32_t *)right);
	uint32_t shared = shared_frames(a, b);

	if (shared == a->depth || shared == b->depth)
		return (a->depth > b->depth) - (a->depth < b->depth);
	return a->functions[a->depth - 1 - shared] < b->functions[b->depth - 1 - shared] ? -1 : 1;
}

/* Sorted, most of each stack repeats the one before and can be left out. */
static int write_stacks(struct catalog *catalog, FILE *out)
{
	uint32_t count = intern_count(&catalog->stacks);
	uint32_t *ids = mem_calloc(MEM_REPORT, count + 1, sizeof(*ids));

	if (!ids)
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		ids[i] = i + 1;
	qsort_r(ids, count, sizeof(*ids), compare_from_root, catalog);
	fputs("\"stacks\":[", out);
	for (uint32_t i = 0; i < count; i++) {
		const struct catalog_stack *stack = catalog_stack(catalog, ids[i]);
		uint32_t shared = i ? shared_frames(stack, catalog_stack(catalog, ids[i - 1])) : 0;

		fprintf(out, "%s[%u,%u,%u", i ? "," : "", ids[i], stack->truncated, shared);
		for (uint32_t frame = stack->depth - shared; frame--;)
			fprintf(out, ",%u",
				catalog_ranked_function(catalog, stack->functions[frame]));
		fputc(']', out);
	}
	fputs("],\n", out);
	mem_free(MEM_REPORT, ids);
	return 0;
}

static void write_cells(const struct profile *profile, enum view view, bool with_idle, FILE *out)
{
	const char *separator = "";

	for (size_t i = 0; i < profile_cell_count(profile); i++) {
		struct cell cell = profile_cell(profile, i);

		if (cell.key.view != view || (!cell.amount.count && !cell.amount.weight) ||
		    (cell.key.idle && !with_idle))
			continue;
		fprintf(out, "%s%u,%u,%u,%u,%" PRIu64 ",%" PRIu64, separator, cell.key.stack,
			cell.key.thread, cell.key.label, cell.key.slot, cell.amount.count,
			cell.amount.weight);
		separator = ",";
	}
}

static void describe_incidents(const struct profile *profile, struct buffer *lines)
{
	struct incident_choice choice = incidents_choose(&profile->incidents, INCIDENTS_IN_BRIEF);
	const struct incident *incident;

	if (incidents_total(&profile->incidents) > INCIDENTS_IN_BRIEF)
		buffer_printf(lines, "Incidents\t%d of %s are shown\n", INCIDENTS_IN_BRIEF,
			      as_count(incidents_total(&profile->incidents)).text);
	while ((incident = incident_choice_next(&choice))) {
		buffer_printf(
			lines, "At %s\t",
			as_duration(MAX(incident->time_ns - profile->facts.start_ns, 0)).text);
		describe_incident(profile->catalog, incident, lines);
		buffer_printf(lines, "\n");
	}
}

static int write_profile(const struct profile *profile, uint32_t title,
			 const char *const *emptiness, bool with_idle, FILE *out)
{
	const struct timeline *timeline = &profile->timeline;
	struct buffer facts = BUFFER_INIT(MEM_REPORT);
	int err;

	describe_recording(profile, &facts);
	describe_quality(profile, VIEW_SUMMARY, &facts);
	if (!with_idle && profile->wait_totals.stalls[true].ns)
		buffer_printf(
			&facts,
			"Idle\t%s of idle waits are not among the stalls; --idle shows them\n",
			as_duration(profile->wait_totals.stalls[true].ns).text);
	describe_incidents(profile, &facts);
	fprintf(out, "{\"title\":%u,\"facts\":", title);
	escape_json(facts.failed ? "" : (const char *)facts.data, out);
	err = facts.failed ? -ENOMEM : 0;
	buffer_free(&facts);
	fprintf(out, ",\"offset\":%" PRId64 ",\"slotLength\":%" PRId64,
		timeline->start_ns - profile->facts.start_ns, timeline->slot_ns);
	fprintf(out, ",\"period\":%" PRIu64 ",\"slots\":%u,\"cells\":[",
		profile->facts.longest_period_ns, timeline->slots);
	for (enum view view = 0; view < STACK_VIEW_COUNT; view++) {
		fputs(view ? ",\n[" : "\n[", out);
		if (!emptiness[view])
			write_cells(profile, view, with_idle, out);
		fputc(']', out);
	}
	fputs("]}", out);
	return err;
}

static void write_views(const struct report *report, const char *const *emptiness, FILE *out)
{
	fprintf(out, "\"firstView\":\"%s\",\"views\":[", view_table[report->view].name);
	for (enum view view = 0; view < STACK_VIEW_COUNT; view++) {
		const struct view_info *info = &view_table[view];

		fprintf(out, "%s{\"name\":\"%s\",\"title\":\"%s\",\"counted\":\"%s\",",
			view ? "," : "", info->name, info->title, info->counted);
		fprintf(out, "\"inBytes\":%d,\"emptiness\":", info->in_bytes);
		escape_json(emptiness[view] ?: "", out);
		fputc('}', out);
	}
	fputs("],\n", out);
}

static int write_data(const struct report *report, FILE *out)
{
	const char *emptiness[STACK_VIEW_COUNT];
	int err;

	for (enum view view = 0; view < STACK_VIEW_COUNT; view++)
		emptiness[view] = describe_emptiness(report, view);
	fputc('{', out);
	write_views(report, emptiness, out);
	write_names(report->profile->catalog, out);
	err = write_stacks(report->profile->catalog, out);
	if (!err && report->baseline) {
		fputs("\"baseline\":", out);
		err = write_profile(report->baseline, report->baseline_title, emptiness,
				    report->shows_idle, out);
		fputs(",\n", out);
	}
	fputs("\"profile\":", out);
	if (!err)
		err = write_profile(report->profile, report->title, emptiness, report->shows_idle,
				    out);
	fputc('}', out);
	return err;
}

/* Copies @markup up to @marker, and returns what follows the marker. */
static const char *write_until(const char *markup, const char *marker, FILE *out)
{
	const char *found = strstr(markup, marker);

	fwrite(markup, 1, found - markup, out);
	return found + strlen(marker);
}

int report_write_html(const struct report *report, FILE *out)
{
	const char *rest = write_until(page_markup, "/* STYLE */", out);
	int err;

	fputs(page_style, out);
	rest = write_until(rest, "/* DATA */", out);
	err = write_data(report, out);
	rest = write_until(rest, "/* SCRIPT */", out);
	fputs(page_script, out);
	fputs(rest, out);
	return err;
}

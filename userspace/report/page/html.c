// SPDX-License-Identifier: GPL-2.0-or-later
/* The html format: one page that holds its style, its scripts and the profile. */
#include <errno.h>
#include <inttypes.h>
#include <resolv.h>
#include <stdlib.h>
#include <time.h>
#include <zlib.h>

#include "base/macros.h"
#include "report/formats/describe_memory.h"
#include "report/formats/text.h"
#include "report/page/page_data.h"

/* Defines @name as the text of the files. mk/report.mk lists them, so that this is rebuilt. */
#define EMBED(name, files)                                                                        \
	__asm__(".pushsection .rodata.page, \"a\"\n" #name ":\n" files ".byte 0\n.popsection\n"); \
	extern const char name[] __attribute__((visibility("hidden")))
#define PAGE_FILE(file) ".incbin \"userspace/report/page/" file "\"\n"

EMBED(page_markup, PAGE_FILE("page.html"));
EMBED(page_style, PAGE_FILE("page.css"));
EMBED(page_script,
      PAGE_FILE("units.js") PAGE_FILE("data.js") PAGE_FILE("model.js") PAGE_FILE("tree.js")
	      PAGE_FILE("state.js") PAGE_FILE("flame.js") PAGE_FILE("thread_lanes.js")
		      PAGE_FILE("timeline.js") PAGE_FILE("tables.js") PAGE_FILE("panels.js")
			      PAGE_FILE("page.js"));

#define TABLE_ROWS 100
#define BASE64_BLOCK 3072

static void write_functions(struct catalog *catalog, struct json *json)
{
	json_begin_array(json, "functions");
	json_raw(json, NULL, "[0,0,0,0,0]");
	for (uint32_t id = 1; id <= intern_count(&catalog->functions); id++) {
		struct catalog_function function = *catalog_function(catalog, id);
		bool is_overloaded = catalog_is_overloaded(catalog, id);
		char name[CATALOG_MAX_NAME];

		snprintf(name, sizeof(name), "%.3500s%.300s",
			 catalog_string(catalog, function.name),
			 is_overloaded ? catalog_string(catalog, function.variant) : "");
		json_raw(json, NULL, "[%u,%u,%u,%u,%u]",
			 is_overloaded ? catalog_add_string(catalog, name) : function.name,
			 is_overloaded ? function.long_label : function.label, function.module,
			 function.origin, function.is_inlined);
	}
	json_end_array(json);
}

static void write_names(const struct profile *profile, struct json *json)
{
	struct catalog *catalog = profile->catalog;

	write_functions(catalog, json);
	json_begin_array(json, "origins");
	for (enum code_origin origin = 0; origin <= ORIGIN_NONE; origin++)
		json_string(json, NULL, code_origin_names[origin]);
	json_end_array(json);
	json_begin_array(json, "modules");
	for (uint32_t id = 0; id <= intern_count(&catalog->modules); id++)
		json_integer(json, NULL, catalog_module(catalog, id)->name);
	json_end_array(json);
	json_begin_array(json, "threads");
	for (uint32_t id = 0; id <= intern_count(&catalog->threads); id++) {
		const struct catalog_thread *thread = catalog_thread(catalog, id);

		json_raw(json, NULL, "[%u,%u,%u,%u,%u]", thread->name, thread->tid,
			 thread->process_name, thread->pid,
			 catalog_find_string(catalog,
					     history_title(&profile->history, catalog, id)));
	}
	json_end_array(json);
	json_begin_array(json, "strings");
	for (uint32_t id = 0; id <= intern_count(&catalog->strings); id++)
		json_string(json, NULL, catalog_string(catalog, id));
	json_end_array(json);
}

static void write_sites(const struct wait_totals *totals, struct json *json)
{
	json_begin_array(json, "sites");
	for (uint32_t id = 1; id <= intern_count(&totals->sites); id++) {
		const struct wait_site *site = intern_key(&totals->sites, id);
		char lock[24] = "";

		if (site->lock)
			snprintf(lock, sizeof(lock), "0x%" PRIx64, site->lock);
		json_raw(json, NULL, "[%u,\"%s\",%u,%u,%u,%d,%u,%u,%u,%d]", site->label, lock,
			 site->thread, site->ender, site->ender_stack, site->kind == WAIT_LOCK,
			 site->is_ongoing, site->is_idle, site->is_short, is_short_trouble(site));
	}
	json_end_array(json);
}

static void write_series(const struct profile *profile, const struct memory_series *series,
			 const char *name, struct json *json)
{
	size_t count = 0;

	for (size_t i = 0; i < MEMORY_SERIES_POINTS; i++)
		count += series->points[i].time_ns && series->points[i].bytes;
	if (count < 2)
		return;
	json_begin_object(json, NULL);
	json_string(json, "name", name);
	json_begin_array(json, "points");
	for (size_t i = 0; i < MEMORY_SERIES_POINTS; i++)
		if (series->points[i].time_ns)
			json_raw(json, NULL, "[%" PRId64 ",%" PRIu64 "]",
				 series->points[i].time_ns - profile->facts.start_ns,
				 series->points[i].bytes);
	json_end_array(json);
	json_end_object(json);
}

static int print_facts(const struct report *report, const void *profile, FILE *out)
{
	struct buffer facts = BUFFER_INIT(MEM_REPORT);
	bool failed;

	(void)report;
	describe_recording(profile, &facts);
	describe_quality(profile, VIEW_SUMMARY, &facts);
	failed = facts.failed;
	fputs(failed ? "" : (const char *)facts.data, out);
	buffer_free(&facts);
	return failed ? -ENOMEM : 0;
}

/* As if the local time were UTC, so that the page shows the text's times wherever it is opened. */
static double local_ms(int64_t ns)
{
	time_t seconds = ns / NSEC_PER_SEC;
	struct tm fields = { 0 };

	localtime_r(&seconds, &fields);
	return (seconds + fields.tm_gmtoff) * 1e3 + ns % NSEC_PER_SEC / 1e6;
}

static int write_profile(const struct report *report, bool is_baseline, struct json *json)
{
	const struct profile *profile = is_baseline ? report->baseline : report->profile;
	int err;

	json_begin_object(json, is_baseline ? "baseline" : "profile");
	json_integer(json, "title", is_baseline ? report->baseline_title : report->title);
	json_raw(json, "localStartMs", "%.4f", local_ms(profile->facts.start_ns));
	json_integer(json, "offset", profile->timeline.start_ns - profile->facts.start_ns);
	json_integer(json, "slotLength", profile->timeline.slot_ns);
	json_integer(json, "slots", profile->timeline.slots);
	json_integer(json, "period", profile->facts.longest_period_ns);
	json_bool(json, "knowsRunnable", facts_know_runnable(&profile->facts));
	write_sites(&profile->wait_totals, json);
	json_begin_array(json, "memory");
	write_series(profile, &profile->memory.resident_bytes, "Resident", json);
	write_series(profile, &profile->memory.live_heap_bytes, "Not freed", json);
	json_end_array(json);
	err = page_write_printed(json, "facts", report, profile, print_facts) ?:
		      page_write_moments(report, profile, json);
	json_end_object(json);
	return err;
}

/* What the text has of a view, and no filter of the page's changes. */
static int print_notes(const struct report *report, const void *subject, FILE *out)
{
	enum view view = *(const enum view *)subject;
	const struct memory_findings *memory = &report->profile->memory;

	if (view == VIEW_MEMORY)
		return describe_emptiness(report, view) ? 0 : text_print_memory(report, out);
	if (!view_table[view].is_snapshot || report->baseline)
		return 0;
	if (profile_has(report->profile, view) && !(view == VIEW_LEAKS && memory->leaks_unweighted))
		fprintf(out, "Growth is over the last %s%s.\n",
			as_duration(memory->growth_span_ns).text,
			memory->growth_since_dump ? ", since the first dump" : "");
	return (view == VIEW_LEAKS ? text_print_unknown_leaks : text_print_processes)(report, out);
}

static int write_view(const struct report *report, enum view view, struct json *json)
{
	const struct profile *profile = report->profile;
	const struct view_info *info = &view_table[view];
	int err;

	json_begin_object(json, NULL);
	json_string(json, "name", info->name);
	json_string(json, "title", info->title);
	json_string(json, "counted", info->counted);
	json_string(json, "emptiness", describe_emptiness(report, view));
	json_bool(json, "wasOn",
		  report->profile->facts.enabled[view == VIEW_WALL ? VIEW_STALLS : view]);
	json_bool(json, "inBytes", info->in_bytes);
	json_bool(json, "isSnapshot", info->is_snapshot);
	json_bool(json, "hasErrors", view_has_errors(profile, view));
	json_bool(json, "hasGrowth", view_has_growth(profile, view));
	err = page_write_printed(json, "notes", report, &view, print_notes);
	json_end_object(json);
	return err;
}

/* In the order of the colours of their lanes. */
static void write_activities(struct json *json)
{
	static const enum wait_kind kinds[] = { WAIT_LOCK,   WAIT_CPU,	 WAIT_CONDITION, WAIT_IO,
						WAIT_SOCKET, WAIT_POLL,	 WAIT_SLEEP,	 WAIT_QUOTA,
						WAIT_CHILD,  WAIT_KERNEL };

	json_begin_array(json, "activities");
	json_string(json, NULL, WALL_RUNNING);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		json_string(json, NULL, wait_kinds[kinds[i]].name);
	json_end_array(json);
}

static int write_data(const struct report *asked, FILE *out)
{
	struct report report = *asked; /* as the text's printers are to take it */
	struct json json = { .out = out };
	int err = 0;

	report.view = VIEW_MEMORY;
	report.top = TABLE_ROWS;
	json_begin_object(&json, NULL);
	json_string(&json, "firstView", view_table[asked->view].name);
	json_string(&json, "by", ranking_unit_names[report.by]);
	json_bool(&json, "showsIdle", report.shows_idle);
	json_begin_array(&json, "views");
	for (enum view view = 0; view < STACK_VIEW_COUNT && !err; view++)
		err = write_view(&report, view, &json);
	json_end_array(&json);
	err = err ?: page_write_printed(&json, "memoryText", &report, &report.view, print_notes);
	err = err ?: write_profile(&report, false, &json);
	if (!err && report.baseline)
		err = write_profile(&report, true, &json);
	write_activities(&json);
	write_names(report.profile, &json);
	json_end_object(&json);
	fputc('\0', out);
	err = err ?: page_write_stacks(report.profile->catalog, out);
	page_write_cells(&report, report.profile, out);
	if (report.baseline)
		page_write_cells(&report, report.baseline, out);
	return report.profile->catalog->failed ? -ENOMEM : err;
}

static int write_packed(const char *data, size_t size, FILE *out)
{
	uLongf packed_size = compressBound(size);
	uint8_t *packed = mem_alloc(MEM_REPORT, packed_size);
	char text[BASE64_BLOCK / 3 * 4 + 1];

	if (!packed || compress(packed, &packed_size, (const uint8_t *)data, size) != Z_OK) {
		mem_free(MEM_REPORT, packed);
		return -ENOMEM;
	}
	for (size_t at = 0; at < packed_size; at += BASE64_BLOCK) {
		b64_ntop(packed + at, MIN(packed_size - at, BASE64_BLOCK), text, sizeof(text));
		fputs(text, out);
	}
	mem_free(MEM_REPORT, packed);
	return 0;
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
	char *data = NULL;
	size_t size = 0;
	FILE *plain = open_memstream(&data, &size);
	int err = plain ? write_data(report, plain) : -ENOMEM;

	if (plain && fclose(plain))
		err = -ENOMEM;
	fputs(page_style, out);
	rest = write_until(rest, "/* DATA */", out);
	err = err ?: write_packed(data, size, out);
	rest = write_until(rest, "/* SCRIPT */", out);
	fputs(page_script, out);
	fputs(rest, out);
	free(data);
	return err;
}

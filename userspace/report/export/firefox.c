// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The Firefox Profiler's processed format, in version 55: the last in which each thread has tables
 * of its own, which is what Perfetto imports. The Firefox Profiler upgrades it as it loads.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/macros.h"
#include "report/export/firefox_tables.h"
#include "report/formats/report.h"

#define FORMAT_VERSION 55
#define GECKO_VERSION 31
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

enum entry_sort {
	SAMPLE,
	ALLOCATION,
	MARKER
};

/* One of the log's events, or an incident. */
struct entry {
	uint64_t owner; /* pid << 32 | tid */
	int64_t time_ns;
	enum entry_sort sort;
	uint32_t thread;
	const struct logged_sample *sample;
	const struct wait *wait;
	const struct incident *incident;
};

struct entries {
	const struct entry *first, *end;
};

struct firefox {
	const struct profile *profile;
	struct catalog *catalog;
	struct json json;
	struct firefox_tables tables;
	ARRAY(struct entry) entries;
};

#define for_each_entry(entry, entries) \
	for (const struct entry *entry = (entries).first; entry < (entries).end; entry++)

static void write_ms(struct json *json, const char *key, int64_t ns)
{
	json_raw(json, key, "%.6f", ns / 1e6);
}

static void write_time(struct firefox *firefox, const char *key, int64_t ns)
{
	write_ms(&firefox->json, key, ns - firefox->profile->facts.start_ns);
}

static uint64_t interval_ns(const struct firefox *firefox)
{
	return firefox->profile->facts.shortest_period_ns ?: NSEC_PER_MSEC;
}

static void write_category(struct json *json, const char *name, const char *colour)
{
	json_raw(json, NULL, "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
		 name, colour);
}

static void write_marker_schema(struct json *json, const char *name, const char *const *fields)
{
	json_begin_object(json, NULL);
	json_string(json, "name", name);
	json_raw(json, "display", "[\"marker-chart\",\"marker-table\",\"timeline-overview\"]");
	json_begin_array(json, "fields");
	for (; *fields; fields++)
		json_raw(json, NULL, "{\"key\":\"%s\",\"label\":\"%s\",\"format\":\"string\"}",
			 *fields, *fields);
	json_end_array(json);
	json_end_object(json);
}

/* The profiler shows these in its panel of facts. */
static int write_notes(struct firefox *firefox)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	struct json *json = &firefox->json;
	char *rest, *label;
	int err;

	describe_recording(firefox->profile, &lines);
	describe_quality(firefox->profile, VIEW_SUMMARY, &lines);
	err = lines.failed ? -ENOMEM : 0;
	json_begin_array(json, "extra");
	json_begin_object(json, NULL);
	json_string(json, "label", "Recording");
	json_begin_array(json, "entries");
	for (rest = err ? NULL : (char *)lines.data; (label = strsep(&rest, "\t")) && rest;) {
		json_begin_object(json, NULL);
		json_string(json, "label", label);
		json_string(json, "format", "string");
		json_string(json, "value", strsep(&rest, "\n"));
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
	json_end_array(json);
	buffer_free(&lines);
	return err;
}

static int write_meta(struct firefox *firefox, uint32_t title)
{
	static const char *const colours[ORIGIN_NONE + 1] = {
		[ORIGIN_PROGRAM] = "yellow", [ORIGIN_LIBRARY] = "blue",	 [ORIGIN_KERNEL] = "green",
		[ORIGIN_JIT] = "orange",     [ORIGIN_PYTHON] = "purple", [ORIGIN_NONE] = "grey"
	};
	const struct facts *facts = &firefox->profile->facts;
	struct json *json = &firefox->json;
	int err;

	json_begin_object(json, "meta");
	json_integer(json, "preprocessedProfileVersion", FORMAT_VERSION);
	json_integer(json, "version", GECKO_VERSION);
	json_string(json, "product", catalog_string(firefox->catalog, facts->target ?: title));
	json_string(json, "importedFrom", "jfrprof " JFRPROF_VERSION);
	write_ms(json, "startTime", facts->start_ns);
	write_time(firefox, "profilingStartTime", facts->from_ns);
	write_time(firefox, "profilingEndTime", facts->to_ns);
	write_ms(json, "interval", interval_ns(firefox));
	json_raw(json, "sampleUnits",
		 "{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"}");
	json_integer(json, "processType", 0);
	json_integer(json, "stackwalk", 1);
	json_bool(json, "symbolicated", true);
	json_bool(json, "usesOnlyOneStackType", true);
	json_begin_array(json, "categories");
	write_category(json, "Other", "grey");
	write_category(json, "Wait", "red");
	write_category(json, "Scope", "purple");
	for (enum code_origin origin = 0; origin <= ORIGIN_NONE; origin++)
		write_category(json, code_origin_names[origin], colours[origin] ?: "lightblue");
	json_end_array(json);
	json_begin_array(json, "markerSchema");
	write_marker_schema(json, "Wait",
			    (const char *const[]){ "state", "holder", "waker", "note", NULL });
	write_marker_schema(json, "Scope", (const char *const[]){ "note", NULL });
	write_marker_schema(json, "Incident", (const char *const[]){ "note", NULL });
	json_end_array(json);
	err = write_notes(firefox);
	json_end_object(json);
	return err;
}

static void write_libraries(struct firefox *firefox)
{
	const struct catalog *catalog = firefox->catalog;
	struct json *json = &firefox->json;

	json_begin_array(json, "libs");
	for (uint32_t id = 1; id <= intern_count(&catalog->modules); id++) {
		const struct catalog_module *module = catalog_module(catalog, id);

		json_begin_object(json, NULL);
		json_string(json, "name", catalog_string(catalog, module->name));
		json_string(json, "debugName", catalog_string(catalog, module->name));
		json_string(json, "path", catalog_string(catalog, module->path));
		json_string(json, "debugPath", catalog_string(catalog, module->path));
		json_string(json, "codeId", catalog_string(catalog, module->build_id));
		json_string(json, "breakpadId", "");
		json_string(json, "arch", "");
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_samples(struct firefox *firefox, enum view view, struct entries samples)
{
	uint64_t unit = view == VIEW_CPU ? interval_ns(firefox) : 1;
	struct json *json = &firefox->json;

	json_begin_object(json, view == VIEW_CPU ? "samples" : "nativeAllocations");
	json_integer(json, "length", samples.end - samples.first);
	json_string(json, "weightType", view == VIEW_CPU ? "samples" : "bytes");
	json_begin_array(json, "stack");
	for_each_entry(entry, samples)
		json_integer(json, NULL, firefox_stack(&firefox->tables, entry->sample->stack));
	json_end_array(json);
	json_begin_array(json, "time");
	for_each_entry(entry, samples)
		write_time(firefox, NULL, entry->time_ns);
	json_end_array(json);
	json_begin_array(json, "weight");
	for_each_entry(entry, samples)
		json_integer(json, NULL, MAX((entry->sample->value + unit / 2) / unit, 1));
	json_end_array(json);
	if (view == VIEW_CPU) {
		json_begin_array(json, "threadCPUDelta");
		for_each_entry(entry, samples)
			json_integer(json, NULL, entry->sample->value);
		json_end_array(json);
	}
	json_end_object(json);
}

static void write_thread_name(struct firefox *firefox, const char *key, uint32_t id)
{
	const struct catalog_thread *thread = catalog_thread(firefox->catalog, id);
	char text[CATALOG_MAX_NAME + 16];

	snprintf(text, sizeof(text), "%s (%u)", catalog_string(firefox->catalog, thread->name),
		 thread->tid);
	if (id)
		json_string(&firefox->json, key, text);
}

static void note_wait(const struct wait *wait, struct buffer *note)
{
	buffer_printf(note, "%s", wait_is_idle(wait) ? "idle. " : "");
	if (wait->is_ongoing)
		buffer_printf(note, "ongoing. ");
	if (wait->merged_ns)
		buffer_printf(note, "stands for %.3f ms of others too.", wait->merged_ns / 1e6);
}

static void write_marker_data(struct firefox *firefox, const struct entry *entry)
{
	const struct wait *wait = entry->wait;
	uint32_t stack = wait ? wait->stack : entry->incident->signal.stack;
	struct buffer note = BUFFER_INIT(MEM_REPORT);
	struct json *json = &firefox->json;

	json_begin_object(json, NULL);
	json_string(json, "type", !wait ? "Incident" : wait->sort == SORT_SCOPE ? "Scope" : "Wait");
	if (wait)
		note_wait(wait, &note);
	else
		describe_incident(firefox->catalog, entry->incident, &note);
	firefox->catalog->failed |= note.failed;
	if (note.size && !note.failed)
		json_string(json, "note", (const char *)note.data);
	if (wait && wait->sort != SORT_SCOPE) {
		json_string(json, "state", catalog_string(firefox->catalog, wait->state));
		write_thread_name(firefox, "holder", wait->holder);
		write_thread_name(firefox, "waker", wait->waker);
	}
	if (stack) {
		json_begin_object(json, "cause");
		write_time(firefox, "time", entry->time_ns);
		json_integer(json, "stack", firefox_stack(&firefox->tables, stack));
		json_end_object(json);
	}
	json_end_object(json);
	buffer_free(&note);
}

static void write_markers(struct firefox *firefox, struct entries markers)
{
	uint32_t incident = catalog_add_string(firefox->catalog, "incident");
	struct json *json = &firefox->json;

	json_begin_object(json, "markers");
	json_integer(json, "length", markers.end - markers.first);
	json_begin_array(json, "name");
	for_each_entry(entry, markers)
		json_integer(json, NULL,
			     firefox_string(&firefox->tables,
					    entry->wait ? entry->wait->label : incident));
	json_end_array(json);
	json_begin_array(json, "startTime");
	for_each_entry(entry, markers)
		write_time(firefox, NULL, entry->time_ns);
	json_end_array(json);
	json_begin_array(json, "endTime");
	for_each_entry(entry, markers)
		write_time(firefox, NULL, entry->wait ? entry->wait->end_ns : entry->time_ns);
	json_end_array(json);
	json_begin_array(json, "phase"); /* an instant, or an interval */
	for_each_entry(entry, markers)
		json_integer(json, NULL, !!entry->wait);
	json_end_array(json);
	json_begin_array(json, "category");
	for_each_entry(entry, markers)
		json_integer(json, NULL,
			     !entry->wait		     ? CATEGORY_OTHER :
			     entry->wait->sort == SORT_SCOPE ? CATEGORY_SCOPE :
							       CATEGORY_WAIT);
	json_end_array(json);
	json_begin_array(json, "data");
	for_each_entry(entry, markers)
		write_marker_data(firefox, entry);
	json_end_array(json);
	json_end_object(json);
}

static struct entries take_sort(const struct entry **next, const struct entry *end, uint64_t owner,
				enum entry_sort sort)
{
	struct entries taken = { *next, *next };

	while (taken.end < end && taken.end->owner == owner && taken.end->sort == sort)
		taken.end++;
	*next = taken.end;
	return taken;
}

/* Returns the first entry of the next thread. */
static const struct entry *write_thread(struct firefox *firefox, const struct entry *next,
					const struct entry *end)
{
	uint64_t owner = next->owner;
	struct entries samples = take_sort(&next, end, owner, SAMPLE);
	struct entries allocations = take_sort(&next, end, owner, ALLOCATION);
	struct entries markers = take_sort(&next, end, owner, MARKER);
	/* One that was renamed goes by a late name. */
	struct catalog_thread thread = *catalog_thread(
		firefox->catalog, (samples.first < samples.end ? samples.end : next)[-1].thread);
	struct json *json = &firefox->json;

	firefox_tables_init(&firefox->tables, firefox->catalog);
	json_begin_object(json, NULL);
	json_string(json, "name", catalog_string(firefox->catalog, thread.name));
	json_string(json, "processName", catalog_string(firefox->catalog, thread.process_name));
	json_string(json, "processType", "default");
	json_raw(json, "pid", "\"%u\"", thread.pid);
	json_integer(json, "tid", thread.tid);
	json_bool(json, "isMainThread", thread.pid == thread.tid);
	json_integer(json, "processStartupTime", 0);
	json_integer(json, "registerTime", 0);
	json_null(json, "processShutdownTime");
	json_null(json, "unregisterTime");
	json_raw(json, "pausedRanges", "[]");
	write_samples(firefox, VIEW_CPU, samples);
	if (allocations.first < allocations.end)
		write_samples(firefox, VIEW_ALLOC, allocations);
	write_markers(firefox, markers);
	firefox_tables_write(&firefox->tables, json);
	json_end_object(json);
	firefox_tables_free(&firefox->tables);
	return next;
}

/* Its values are changes. It is of all targets, but must be given to some process. */
static void write_counter(struct firefox *firefox, const char *name,
			  const struct memory_series *series)
{
	const struct memory_point *end = series->points + MEMORY_SERIES_POINTS;
	struct json *json = &firefox->json;
	uint64_t before = 0;
	size_t count = 0;

	for (const struct memory_point *point = series->points; point < end; point++)
		count += point->time_ns != 0;
	if (!count || !firefox->entries.count)
		return;
	json_begin_object(json, NULL);
	json_string(json, "name", name);
	json_string(json, "description", name);
	json_string(json, "category", "Memory");
	json_raw(json, "pid", "\"%" PRIu64 "\"", firefox->entries.items->owner >> 32);
	json_integer(json, "mainThreadIndex", 0);
	json_begin_object(json, "samples");
	json_integer(json, "length", count);
	json_begin_array(json, "time");
	for (const struct memory_point *point = series->points; point < end; point++)
		if (point->time_ns)
			write_time(firefox, NULL, point->time_ns);
	json_end_array(json);
	json_begin_array(json, "count");
	for (const struct memory_point *point = series->points; point < end; point++) {
		if (point->time_ns)
			json_integer(json, NULL, point->bytes - before);
		before = point->time_ns ? point->bytes : before;
	}
	json_end_array(json);
	json_end_object(json);
	json_end_object(json);
}

static void add_entry(struct firefox *firefox, struct entry entry)
{
	const struct catalog_thread *thread = catalog_thread(firefox->catalog, entry.thread);
	struct entry *slot = array_push(&firefox->entries, MEM_REPORT);

	entry.owner = (uint64_t)thread->pid << 32 | thread->tid;
	firefox->catalog->failed |= !slot;
	if (slot)
		*slot = entry;
}

static int by_owner_and_time(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return ORDER(a->owner, b->owner)       ?:
		       ORDER(a->sort, b->sort) ?:
						 ORDER(a->time_ns, b->time_ns);
}

static void gather_entries(struct firefox *firefox)
{
	const struct event_log *log = &firefox->profile->log;
	const struct incidents *incidents = &firefox->profile->incidents;

	for (size_t i = 0; i < log->samples.count; i++) {
		const struct logged_sample *sample = &log->samples.items[i];

		add_entry(firefox,
			  (struct entry){ .time_ns = sample->time_ns,
					  .thread = sample->thread,
					  .sample = sample,
					  .sort = sample->view == VIEW_CPU ? SAMPLE : ALLOCATION });
	}
	for (size_t i = 0; i < log->waits.count; i++) {
		const struct wait *wait = &log->waits.items[i];

		if (!wait->is_remainder)
			add_entry(firefox, (struct entry){ .time_ns = wait->start_ns,
							   .thread = wait->thread,
							   .wait = wait,
							   .sort = MARKER });
	}
	for (size_t i = 0; i < incidents->list.count; i++) {
		const struct incident *incident = &incidents->list.items[i];
		uint32_t thread = incident->signal.thread ?:
					  incident->threads.count ?
					  incident->threads.items->thread :
				  firefox->entries.count ? firefox->entries.items->thread :
							   0;

		add_entry(firefox, (struct entry){ .time_ns = incident->time_ns,
						   .thread = thread,
						   .incident = incident,
						   .sort = MARKER });
	}
	if (firefox->entries.count)
		qsort(firefox->entries.items, firefox->entries.count, sizeof(struct entry),
		      by_owner_and_time);
}

int report_write_firefox(const struct report *report, FILE *out)
{
	struct firefox firefox = { .profile = report->profile,
				   .catalog = report->profile->catalog,
				   .json.out = out };
	const struct entry *next, *end;
	struct json *json = &firefox.json;
	int err;

	gather_entries(&firefox);
	json_begin_object(json, NULL);
	err = write_meta(&firefox, report->title); /* Perfetto knows the format by this start */
	write_libraries(&firefox);
	json_begin_array(json, "threads");
	for (next = firefox.entries.items, end = next + firefox.entries.count;
	     next < end && !firefox.catalog->failed;)
		next = write_thread(&firefox, next, end);
	json_end_array(json);
	json_begin_array(json, "counters");
	write_counter(&firefox, "Resident memory of all targets",
		      &report->profile->memory.resident_bytes);
	if (report->profile->facts.live_heap.peak)
		write_counter(&firefox, "Allocated and not freed, of all targets",
			      &report->profile->memory.live_heap_bytes);
	json_end_array(json);
	json_end_object(json);
	fputc('\n', out);
	array_free(&firefox.entries, MEM_REPORT);
	return firefox.catalog->failed ? -ENOMEM : err;
}

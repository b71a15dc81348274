// SPDX-License-Identifier: GPL-2.0-or-later
/* The json format's tables of stalls, memory and incidents. */
#include <errno.h>

#include "base/macros.h"
#include "report/export/json_parts.h"

static void write_wait_group(struct json *json, const struct profile *profile,
			     enum wait_grouping grouping, const struct wait_group *group)
{
	const struct wait_site *site = &group->site;

	json_begin_object(json, NULL);
	json_integer(json, "total", group->sum.ns);
	if (!site->is_short && !group->has_short_waits) {
		json_integer(json, "count", group->sum.count);
		json_integer(json, "max_ns", group->sum.longest_ns);
		if (group->sum.runnable_ns || facts_know_runnable(&profile->facts))
			json_integer(json, "runnable_ns", group->sum.runnable_ns);
	}
	if (grouping != WAITS_BY_ENDER)
		json_string(json, "kind", catalog_string(profile->catalog, site->label));
	if (grouping == WAITS_BY_LOCK) {
		json_write_address(json, "lock", site->lock, site->lock);
		json_integer(json, "pid", catalog_thread(profile->catalog, site->thread)->pid);
	}
	if (grouping == WAITS_BY_STACK) {
		json_bool(json, "idle", site->is_idle);
		json_bool(json, "ongoing", site->is_ongoing);
	}
	if (grouping == WAITS_BY_STACK || grouping == WAITS_BY_LOCK)
		json_write_stack(json, profile->catalog, site->stack);
	if (grouping != WAITS_BY_KIND) {
		json_write_other_thread(json, "ender", profile, site->ender);
		json_integer(json, "ender_ns", group->ender_ns);
		json_write_frames(json, "ender_stack", profile->catalog, site->ender_stack);
	}
	json_end_object(json);
}

static int write_wait_groups(struct json *json, const char *key, const struct report *report,
			     enum wait_grouping grouping, bool short_waits)
{
	const struct profile *profile = report->profile;
	struct wait_groups groups = { 0 };
	struct wait_selection selection = {
		.with_idle = report->shows_idle,
		.short_waits = short_waits,
		.with_short_trouble = grouping == WAITS_BY_LOCK || grouping == WAITS_BY_ENDER,
	};
	int err =
		group_waits(&profile->wait_totals, profile->catalog, grouping, selection, &groups);

	json_begin_array(json, key);
	for (size_t i = 0; i < MIN(groups.rows.count, report->top); i++)
		write_wait_group(json, profile, grouping, &groups.rows.items[i]);
	json_end_array(json);
	wait_groups_free(&groups);
	return err;
}

int json_write_stalls(struct json *json, const struct report *report)
{
	const struct profile *profile = report->profile;
	struct wait_list longest = { 0 };
	int err = list_longest_stalls(&profile->history, report->shows_idle, report->top, &longest);

	json_integer(json, "idle_ns", profile->wait_totals.stalls[true].ns);
	json_begin_array(json, "longest");
	for (const struct wait *wait = longest.items; wait < longest.items + longest.count;
	     wait++) {
		json_begin_object(json, NULL);
		json_write_thread(json, profile, wait->thread);
		json_integer(json, "start_ns", wait->start_ns);
		json_integer(json, "duration_ns", wait_length(wait));
		json_string(json, "kind", catalog_string(profile->catalog, wait->label));
		json_bool(json, "idle", wait_is_idle(wait));
		json_bool(json, "ongoing", wait->is_ongoing);
		json_write_other_thread(json, "ender", profile, wait->holder ?: wait->waker);
		json_write_stack(json, profile->catalog, wait->stack);
		json_end_object(json);
	}
	json_end_array(json);
	array_free(&longest, MEM_REPORT);
	err = err ?: write_wait_groups(json, "kinds", report, WAITS_BY_KIND, false);
	err = err ?: write_wait_groups(json, "locks", report, WAITS_BY_LOCK, false);
	err = err ?: write_wait_groups(json, "enders", report, WAITS_BY_ENDER, false);
	err = err ?: write_wait_groups(json, "sites", report, WAITS_BY_STACK, false);
	return err ?: write_wait_groups(json, "short_waits", report, WAITS_BY_STACK, true);
}

static void write_gauge(struct json *json, const char *key, const struct gauge *gauge,
			bool is_known)
{
	if (!gauge->readings || !is_known) {
		json_null(json, key);
		return;
	}
	json_begin_object(json, key);
	json_integer(json, "first", gauge->first);
	json_integer(json, "last", gauge->last);
	json_integer(json, "peak", gauge->peak);
	json_end_object(json);
}

static void write_processes(struct json *json, const struct report *report)
{
	const struct memory_findings *memory = &report->profile->memory;

	json_begin_array(json, "processes");
	for (size_t i = 0; i < MIN(memory->processes.count, report->top); i++) {
		const struct process_size *process = &memory->processes.items[i];

		json_begin_object(json, NULL);
		json_integer(json, "pid", process->pid);
		json_string(json, "process",
			    catalog_string(report->profile->catalog, process->name));
		json_bool(json, "ended", process->ending);
		for (enum page_kind kind = 0; kind < PAGE_KIND_COUNT; kind++) {
			json_begin_object(json, page_kind_names[kind]);
			json_integer(json, "bytes", process->bytes[kind]);
			json_integer(json, "growth", process_growth(process, kind));
			json_end_object(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
}

void json_write_memory(struct json *json, const struct report *report)
{
	const struct facts *facts = &report->profile->facts;

	write_gauge(json, "resident", &facts->resident, true);
	write_gauge(json, "not_freed", &facts->live_heap,
		    facts->live_heap.peak || !facts->unmeasured.count);
	write_gauge(json, "profiler", &facts->own_total, true);
	json_begin_object(json, "profiler_by_category");
	for (size_t i = 0; i < facts->own_count; i++)
		write_gauge(json, catalog_string(report->profile->catalog, facts->own[i].name),
			    &facts->own[i], true);
	json_end_object(json);
	write_processes(json, report);
}

void json_write_live_details(struct json *json, const struct report *report, enum view view)
{
	const struct memory_findings *memory = &report->profile->memory;
	const struct tallies *unmeasured = &report->profile->facts.unmeasured;

	json_integer(json, "growth_span_ns", memory->growth_span_ns);
	if (view != VIEW_LEAKS) {
		write_processes(json, report);
		return;
	}
	json_begin_array(json, "not_measured");
	for (size_t i = 0; i < unmeasured->count; i++)
		json_string(json, NULL,
			    catalog_string(report->profile->catalog, unmeasured->items[i].name));
	json_end_array(json);
	json_begin_array(json, "unknown");
	for (size_t i = 0; i < MIN(memory->unknown_leaks.count, report->top); i++) {
		json_begin_object(json, NULL);
		json_integer(json, "unseen_frees", memory->unknown_leaks.items[i].unseen_frees);
		json_write_stack(json, report->profile->catalog,
				 memory->unknown_leaks.items[i].stack);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_signal(struct json *json, const char *key, const struct profile *profile,
			 const struct incident_signal *signal)
{
	if (!signal->number) {
		json_null(json, key);
		return;
	}
	json_begin_object(json, key);
	json_integer(json, "number", signal->number);
	json_write_address(json, "address", signal->has_address, signal->address);
	json_write_other_thread(json, "taker", profile, signal->thread);
	json_write_stack(json, profile->catalog, signal->stack);
	json_end_object(json);
}

static void write_incident_threads(struct json *json, const struct profile *profile,
				   const struct incident *incident)
{
	json_begin_array(json, "threads");
	for (size_t i = 0; i < incident->threads.count; i++) {
		const struct incident_thread *thread = &incident->threads.items[i];

		json_begin_object(json, NULL);
		json_write_thread(json, profile, thread->thread);
		json_string(json, "state", catalog_string(profile->catalog, thread->state));
		json_write_address(json, "lock", thread->lock, thread->lock);
		json_write_other_thread(json, "holder", profile, thread->holder);
		json_write_stack(json, profile->catalog, thread->stack);
		json_end_object(json);
	}
	json_end_array(json);
}

int json_write_incidents(struct json *json, const struct report *report)
{
	static const char *const kinds[] = {
		[INCIDENT_CRASH] = "crash",	  [INCIDENT_OOM] = "oom",
		[INCIDENT_DEADLOCK] = "deadlock", [INCIDENT_EXIT] = "exit",
		[INCIDENT_KILL] = "kill",	  [INCIDENT_ENDING] = "ending",
		[INCIDENT_DUMP] = "dump",	  [INCIDENT_WARNING] = "warning",
	};
	const struct profile *profile = report->profile;
	struct incident_choice choice = incidents_choose(
		&profile->incidents, MIN(profile->incidents.list.count, report->top));
	struct buffer text = BUFFER_INIT(MEM_REPORT);
	const struct incident *incident;
	bool failed = false;

	json_integer(json, "count", incidents_total(&profile->incidents));
	json_begin_array(json, "list");
	while (!failed && (incident = incident_choice_next(&choice))) {
		buffer_clear(&text);
		describe_incident(profile->catalog, incident, &text);
		failed = text.failed;
		json_begin_object(json, NULL);
		json_string(json, "kind", kinds[incident->kind]);
		json_integer(json, "time_ns", incident->time_ns);
		json_string(json, "text", failed ? "" : (const char *)text.data);
		if (incident->pid) {
			json_integer(json, "pid", incident->pid);
			json_string(json, "process",
				    catalog_string(profile->catalog, incident->process_name));
		}
		if (incident->kind == INCIDENT_EXIT)
			json_integer(json, "status", incident->status);
		write_signal(json, "signal", profile, &incident->signal);
		write_signal(json, "handled_fault", profile, &incident->fault);
		write_incident_threads(json, profile, incident);
		json_end_object(json);
	}
	json_end_array(json);
	buffer_free(&text);
	return failed ? -ENOMEM : 0;
}

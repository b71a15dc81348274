// SPDX-License-Identifier: GPL-2.0-or-later
/* Incidents in words: a line and a stack in a summary, and every thread in their own view. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "report/formats/text.h"

#define THREADS_NAMED 8

static void add_thread(const struct catalog *catalog, uint32_t id, struct buffer *lines)
{
	const struct catalog_thread *thread = catalog_thread(catalog, id);

	buffer_printf(lines, "%s (%u)", catalog_string(catalog, thread->name), thread->tid);
}

static void add_process(const struct catalog *catalog, const struct incident *incident,
			struct buffer *lines)
{
	buffer_printf(lines, "%s (%u)", catalog_string(catalog, incident->process_name),
		      incident->pid);
}

static void add_signal(const struct catalog *catalog, const struct incident_signal *signal,
		       struct buffer *lines)
{
	buffer_printf(lines, "%s in thread ", catalog_string(catalog, signal->name));
	add_thread(catalog, signal->thread, lines);
	buffer_printf(lines, " of process %u", catalog_thread(catalog, signal->thread)->pid);
	if (signal->has_address)
		buffer_printf(lines, ", at address 0x%" PRIx64, signal->address);
}

static void add_death(const struct catalog *catalog, const struct incident *death,
		      struct buffer *lines)
{
	const char *signal = sigabbrev_np(death->signal.number);

	if (death->signal.thread && death->kind != INCIDENT_OOM) {
		add_signal(catalog, &death->signal, lines);
		return;
	}
	add_process(catalog, death, lines);
	if (death->kind == INCIDENT_OOM)
		buffer_printf(lines, " was killed for lack of memory");
	else if (death->kind == INCIDENT_EXIT)
		buffer_printf(lines, " exited with status %d", death->status);
	else if (death->kind == INCIDENT_ENDING)
		buffer_printf(lines, " was ending; the recording does not say how");
	else if (signal)
		buffer_printf(lines, " died of SIG%s", signal);
	else
		buffer_printf(lines, " died of signal %d", death->signal.number);
}

static void add_deadlock(const struct catalog *catalog, const struct incident *cycle,
			 struct buffer *lines)
{
	buffer_printf(lines, "deadlock in ");
	add_process(catalog, cycle, lines);
	for (size_t i = 0; i < MIN(cycle->threads.count, THREADS_NAMED); i++) {
		if (!i) {
			buffer_printf(lines, ": ");
			add_thread(catalog, cycle->threads.items[i].thread, lines);
		}
		buffer_printf(lines, "%s waits for ", i ? ", which" : "");
		add_thread(catalog, cycle->threads.items[i].holder, lines);
	}
	if (cycle->threads.count > THREADS_NAMED)
		buffer_printf(lines, ", and so on through %zu threads", cycle->threads.count);
}

void describe_incident(const struct catalog *catalog, const struct incident *incident,
		       struct buffer *lines)
{
	const char *text = catalog_string(catalog, incident->text);

	if (incident_is_death(incident))
		add_death(catalog, incident, lines);
	else if (incident->kind == INCIDENT_DEADLOCK)
		add_deadlock(catalog, incident, lines);
	else if (incident->kind == INCIDENT_DUMP)
		buffer_printf(lines, "dump%s%s", *text ? ": " : "", text);
	else
		buffer_printf(lines, "warning: %s", text);
	if (incident->more_like_it)
		buffer_printf(lines, ", and %" PRIu64 " more like it", incident->more_like_it);
}

static void add_stack(const struct report *report, uint32_t stack, struct buffer *lines)
{
	if (!stack)
		return;
	buffer_printf(lines, "\t  ");
	text_add_frames(report, catalog_stack(report->profile->catalog, stack), "\t  ", lines);
}

/* A handler that only restores the default action has the same fault happen again. */
static bool fault_adds_nothing(const struct incident *death)
{
	const struct incident_signal *fault = &death->fault, *fatal = &death->signal;

	return !fault->number || (fault->number == fatal->number && fault->stack == fatal->stack &&
				  fault->address == fatal->address);
}

static void add_signal_stacks(const struct report *report, const struct incident *death,
			      struct buffer *lines)
{
	const struct catalog *catalog = report->profile->catalog;

	if (death->kind == INCIDENT_OOM && death->signal.thread) {
		buffer_printf(lines, "\t");
		add_signal(catalog, &death->signal, lines);
		buffer_printf(lines, "\n");
	}
	add_stack(report, death->signal.stack, lines);
	if (fault_adds_nothing(death))
		return;
	buffer_printf(lines, "\t%s earlier it had handled ",
		      as_duration(MAX(death->time_ns - death->fault.time_ns, 0)).text);
	add_signal(catalog, &death->fault, lines);
	buffer_printf(lines, "\n");
	add_stack(report, death->fault.stack, lines);
}

/* Threads that are doing the same thing. */
struct group {
	const struct incident_thread *first;
	size_t count;
};

#define ORDER(first, second) (((first) > (second)) - ((first) < (second)))

static int by_activity(const struct incident_thread *a, const struct incident_thread *b)
{
	int order = ORDER(a->stack, b->stack) ?: ORDER(a->state, b->state);

	/* Each thread of an idle pool may have a futex of its own. */
	return order ?: ORDER(a->holder ? a->lock : 0, b->holder ? b->lock : 0);
}

static int by_activity_and_id(const void *left, const void *right, void *catalog)
{
	const struct incident_thread *a = left, *b = right;

	return by_activity(a, b) ?:
				   ORDER(catalog_thread(catalog, a->thread)->tid,
					 catalog_thread(catalog, b->thread)->tid);
}

/* Those that wait for a holder, then the few before the many: a large group is an idle pool. */
static int by_interest(const void *left, const void *right, void *catalog)
{
	const struct group *a = left, *b = right;
	int order = ORDER(!a->first->holder, !b->first->holder) ?: ORDER(a->count, b->count);

	return order ?:
		       ORDER(catalog_thread(catalog, a->first->thread)->tid,
			     catalog_thread(catalog, b->first->thread)->tid);
}

static void add_group(const struct report *report, const struct group *group, struct buffer *lines)
{
	const struct catalog *catalog = report->profile->catalog;
	const struct incident_thread *first = group->first;
	size_t named = report->top == SIZE_MAX ? group->count : MIN(group->count, THREADS_NAMED);

	buffer_printf(lines, "\tthread%s ", group->count > 1 ? "s" : "");
	for (size_t i = 0; i < named; i++) {
		buffer_printf(lines, "%s", i ? ", " : "");
		add_thread(catalog, first[i].thread, lines);
	}
	if (named < group->count)
		buffer_printf(lines, " and %s more", as_count(group->count - named).text);
	if (first->holder) {
		buffer_printf(lines, ": waiting for the mutex at 0x%" PRIx64 ", held by ",
			      first->lock);
		add_thread(catalog, first->holder, lines);
	} else if (first->state) {
		const char *state = catalog_string(catalog, first->state);
		const char *kind = catalog_string(catalog, first->kind);

		buffer_printf(lines, strstr(state, kind) ? ": %s" : ": %s (%s)", state, kind);
	}
	buffer_printf(lines, "\n");
	buffer_printf(lines, "\t  ");
	text_add_stack(report, first->stack, "\t  ", lines);
}

/* Sorts @threads, and returns the number of @groups, which has room for as many. */
static size_t group_threads(struct catalog *catalog, struct incident_thread *threads, size_t count,
			    struct group *groups)
{
	size_t nr_groups = 0;

	qsort_r(threads, count, sizeof(*threads), by_activity_and_id, catalog);
	for (size_t i = 0; i < count; i++) {
		if (!i || by_activity(&threads[i - 1], &threads[i]))
			groups[nr_groups++] = (struct group){ &threads[i], 0 };
		groups[nr_groups - 1].count++;
	}
	qsort_r(groups, nr_groups, sizeof(*groups), by_interest, catalog);
	return nr_groups;
}

static void add_grouped_threads(const struct report *report, const struct incident *incident,
				struct buffer *lines)
{
	size_t count = incident->threads.count, nr_groups = 0;
	struct incident_thread *threads = mem_calloc(MEM_REPORT, count, sizeof(*threads));
	struct group *groups = mem_calloc(MEM_REPORT, count, sizeof(*groups));

	if (threads && groups) {
		memcpy(threads, incident->threads.items, count * sizeof(*threads));
		nr_groups = group_threads(report->profile->catalog, threads, count, groups);
	}
	lines->failed |= !nr_groups;
	for (size_t i = 0; i < text_rows(report, nr_groups); i++)
		add_group(report, &groups[i], lines);
	if (nr_groups > report->top)
		buffer_printf(lines, "\t... %s; --top all shows them\n",
			      as_counted(nr_groups - report->top, "more stack").text);
	mem_free(MEM_REPORT, groups);
	mem_free(MEM_REPORT, threads);
}

static void add_threads(const struct report *report, const struct incident *incident,
			struct buffer *lines)
{
	const char *noun = incident->signal.thread ? "other thread" : "thread";
	size_t count = incident->threads.count;

	if (incident->kind == INCIDENT_DEADLOCK) {
		for (size_t i = 0; i < text_rows(report, count); i++)
			add_group(report, &(struct group){ &incident->threads.items[i], 1 }, lines);
	} else if (text_is_brief(report)) {
		if (count)
			buffer_printf(lines, "\t--view incidents has the stack%s of %s\n",
				      count > 1 ? "s" : "", as_counted(count, noun).text);
		return;
	} else if (count) {
		add_grouped_threads(report, incident, lines);
	}
	if (incident->threads_left_out)
		buffer_printf(lines, "\t%s left out\n",
			      as_counted(incident->threads_left_out, noun).text);
}

static void add_incident(const struct report *report, const struct incident *incident,
			 struct buffer *lines)
{
	const struct profile *profile = report->profile;

	if (text_is_brief(report))
		buffer_printf(
			lines, "at %s\t",
			as_duration(MAX(incident->time_ns - profile->facts.start_ns, 0)).text);
	else
		buffer_printf(lines, "%s  ", as_moment(incident->time_ns).text);
	describe_incident(profile->catalog, incident, lines);
	buffer_printf(lines, "\n");
	add_signal_stacks(report, incident, lines);
	add_threads(report, incident, lines);
}

int text_print_incident(const struct report *report, const struct incident *incident, FILE *out)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	add_signal_stacks(report, incident, &lines);
	add_threads(report, incident, &lines);
	return table_print(out, "ll", &lines);
}

int text_print_incidents(const struct report *report, FILE *out)
{
	const struct incidents *incidents = &report->profile->incidents;
	bool is_brief = text_is_brief(report);
	size_t shown = MIN(incidents->list.count, is_brief ? INCIDENTS_IN_BRIEF : report->top);
	struct incident_choice choice = incidents_choose(incidents, shown);
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	const struct incident *incident;
	int err = 0;

	fprintf(out, "Incidents");
	if (shown < incidents_total(incidents))
		fprintf(out, ": %zu of %s are shown", shown,
			as_count(incidents_total(incidents)).text);
	fputc('\n', out);
	while (!err && (incident = incident_choice_next(&choice))) {
		add_incident(report, incident, &lines);
		if (is_brief)
			continue;
		fputc('\n', out);
		err = table_print(out, "ll", &lines);
	}
	return is_brief ? table_print(out, "ll", &lines) : err;
}

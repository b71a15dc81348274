// SPDX-License-Identifier: GPL-2.0-or-later
/* Findings for people: a few sentences and stacks for each. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "report/formats/explanation.h"
#include "report/formats/text.h"

#define SHOWN_FINDINGS 5
#define SHOWN_CAUSES 5
/* Of a longer chain, such as a queue for one lock, half of these from each end. */
#define SHOWN_LINKS 8
/* Smaller causes than this part of a finding are summed up. */
#define LEAST_CAUSE_PART 100

static void add_stack(const struct profile *profile, const char *word, uint32_t stack,
		      uint32_t first_frame, struct buffer *lines)
{
	if (!stack)
		return;
	buffer_printf(lines, "    %s ", word);
	text_add_brief_stack(profile->catalog, stack, first_frame, lines);
}

static void add_ending(const struct profile *profile, const struct wait *wait, struct buffer *lines)
{
	uint32_t awaited = wait_awaited_thread(wait);

	if (awaited) {
		if (wait->sort == SORT_SERIES)
			buffer_printf(lines, ", in the longest of them");
		buffer_printf(lines, wait->holder ? " held by " : ", ended by ");
		text_add_thread(profile, awaited, lines);
	}
	if (wait->is_ongoing)
		buffer_printf(lines, ", and was still waiting");
	else if (wait->is_signalled && wait->kind != WAIT_CHILD)
		buffer_printf(lines, ", until a signal came");
}

static void add_wait(const struct profile *profile, const struct wait *wait, struct buffer *lines)
{
	const char *label = catalog_string(profile->catalog, wait->label);

	text_add_thread(profile, wait->thread, lines);
	if (wait->sort == SORT_SCOPE)
		buffer_printf(lines, " took %s in the scope \"%s\"",
			      as_duration(wait_length(wait)).text, label);
	else if (wait->sort == SORT_SERIES)
		buffer_printf(lines, " spent about %s in short waits %s",
			      as_duration(wait_length(wait)).text, wait_kinds[wait->kind].object);
	else if (wait->kind == WAIT_UNKNOWN)
		buffer_printf(lines, " waited %s (%s)", as_duration(wait_length(wait)).text, label);
	else
		buffer_printf(lines, " waited %s%s %s", as_duration(wait_length(wait)).text,
			      wait->sort == SORT_SHORT ? ", as one of several short waits," : "",
			      wait_kinds[wait->kind].object);
	if (wait->kind == WAIT_LOCK && wait->lock)
		buffer_printf(lines, " (0x%" PRIx64 ")", wait->lock);
	add_ending(profile, wait, lines);
	buffer_printf(lines, ".\n");
	add_stack(profile, "in", wait->stack, 0, lines);
	if (wait_awaited_thread(wait) == wait->waker)
		add_stack(profile, "woken from", wait->waker_stack, 0, lines);
}

static void add_chain(const struct profile *profile, const struct finding *finding,
		      struct buffer *lines)
{
	size_t count = finding->chain.count;

	for (size_t i = finding->subject.sort == SORT_STALL; i < count; i++) {
		if (!finding_is_deadlock(finding) && count > SHOWN_LINKS + 1 &&
		    i == SHOWN_LINKS / 2) {
			buffer_printf(lines, "... %zu more waits, each behind the next ...\n",
				      count - SHOWN_LINKS);
			i = count - SHOWN_LINKS / 2;
		}
		buffer_printf(lines, i					 ? "Meanwhile " :
				     finding->subject.sort == SORT_SCOPE ? "In it, " :
									   "For example, ");
		add_wait(profile, &finding->chain.items[i], lines);
	}
}

/* Completes a sentence whose subject is the cause's thread. */
static const char *predicate_of(const struct cause *cause)
{
	switch (cause->kind) {
	case CAUSE_CPU:
		return "was busy";
	case CAUSE_IO:
		return "waited for I/O";
	case CAUSE_SLEEP:
		return cause->wait_kind == WAIT_SLEEP ? "slept" : "waited for a time-out";
	case CAUSE_RUN_QUEUE:
		return cause->wait_kind == WAIT_QUOTA ? "was throttled by its cgroup's CPU quota" :
							"waited for a CPU";
	case CAUSE_UNKNOWN:
		return "did what the recording does not show";
	case CAUSE_DEADLOCK:
		return "is in the deadlock";
	default:
		if (cause->wait_kind == WAIT_STOPPED)
			return "was stopped";
		return cause->wait_kind ?
			       "waited for an interrupt, such as the network's or a timer's" :
			       "was waited for, and is outside the recording";
	}
}

static void add_sentence(const struct profile *profile, const struct cause *cause,
			 struct buffer *lines)
{
	text_add_thread(profile, cause->thread, lines);
	buffer_printf(lines, " %s%s", predicate_of(cause), cause->stack ? " in " : "\n");
	if (cause->stack)
		text_add_brief_stack(profile->catalog, cause->stack, cause->first_frame, lines);
}

/* Causes that differ only in frames that a line has no room for are told as one. */
static uint64_t time_of_sentence(const struct profile *profile, const struct causes *causes,
				 size_t index, const struct buffer *sentence)
{
	struct buffer other = BUFFER_INIT(MEM_REPORT);
	uint64_t ns = 0;

	for (size_t i = 0; i < causes->count; i++) {
		if (causes->items[i].thread != causes->items[index].thread)
			continue;
		buffer_clear(&other);
		add_sentence(profile, &causes->items[i], &other);
		if (other.size != sentence->size || memcmp(other.data, sentence->data, other.size))
			continue;
		if (i < index) /* it has been told */
			break;
		ns += causes->items[i].ns;
	}
	buffer_free(&other);
	return ns;
}

struct cause_row {
	const struct cause *cause;
	uint64_t ns; /* of all that have its sentence */
};

static int compare_rows(const void *left, const void *right)
{
	const struct cause_row *a = left, *b = right;

	if (a->ns != b->ns)
		return a->ns < b->ns ? 1 : -1;
	return a->cause < b->cause ? -1 : a->cause > b->cause;
}

static void add_causes(const struct profile *profile, const struct finding *finding,
		       struct buffer *lines)
{
	uint64_t whole_ns = wait_length(&finding->subject), rest_ns = 0;
	size_t most = finding_is_deadlock(finding) ? SIZE_MAX : SHOWN_CAUSES, shown = 0;
	struct cause_row *rows = mem_alloc(MEM_REPORT, (finding->causes.count + 1) * sizeof(*rows));
	struct buffer sentence = BUFFER_INIT(MEM_REPORT);

	if (!rows) {
		lines->failed = true;
		return;
	}
	for (size_t i = 0; i < finding->causes.count; i++)
		rest_ns += finding->causes.items[i].ns;
	rest_ns -= finding->unexplained_ns;
	for (size_t i = 0; i < finding->causes.count && shown < most; i++) {
		const struct cause *cause = &finding->causes.items[i];
		uint64_t ns;

		if (cause->kind == CAUSE_UNKNOWN ||
		    (cause->kind != CAUSE_DEADLOCK && cause->ns < whole_ns / LEAST_CAUSE_PART))
			continue;
		buffer_clear(&sentence);
		add_sentence(profile, cause, &sentence);
		lines->failed |= sentence.failed;
		ns = sentence.failed ? 0 :
				       time_of_sentence(profile, &finding->causes, i, &sentence);
		if (ns)
			rows[shown++] = (struct cause_row){ cause, ns };
	}
	buffer_free(&sentence);
	qsort(rows, shown, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < shown; i++) {
		buffer_printf(lines, "  %s\t%s\t", as_duration(rows[i].ns).text,
			      as_percent(rows[i].ns, whole_ns).text);
		add_sentence(profile, rows[i].cause, lines);
		rest_ns -= rows[i].ns;
	}
	mem_free(MEM_REPORT, rows);
	if (rest_ns >= whole_ns / LEAST_CAUSE_PART && rest_ns)
		buffer_printf(lines, "  %s\t%s\tsmaller causes\n", as_duration(rest_ns).text,
			      as_percent(rest_ns, whole_ns).text);
	buffer_printf(lines, "  %s\t%s\tunexplained\n", as_duration(finding->unexplained_ns).text,
		      as_percent(finding->unexplained_ns, whole_ns).text);
}

static void print_repeats(const struct findings *findings, size_t index, FILE *out)
{
	const struct finding *last = NULL;
	size_t count = 0;

	for (size_t i = index + 1; i < findings->list.count; i++) {
		if (findings->list.items[i].like == index) {
			last = &findings->list.items[i];
			count++;
		}
	}
	if (last)
		fprintf(out, "  Among the worst, %zu more like it took %s or longer.\n", count,
			as_duration(wait_length(&last->subject)).text);
}

static const char *heading_of(const struct finding *finding)
{
	if (finding_is_deadlock(finding))
		return "Deadlock";
	if (finding->subject.sort == SORT_SCOPE)
		return "Slow scope";
	if (finding->subject.sort == SORT_SERIES)
		return "Many short waits";
	return wait_is_idle(&finding->subject) ? "Idle wait" : "Long wait";
}

/* For how long the thread of @cause did that, at whatever stack. */
static uint64_t time_of_predicate(const struct causes *causes, const struct cause *cause)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < causes->count; i++)
		if (causes->items[i].thread == cause->thread &&
		    !strcmp(predicate_of(&causes->items[i]), predicate_of(cause)))
			ns += causes->items[i].ns;
	return ns;
}

void describe_finding(const struct profile *profile, const struct finding *finding,
		      struct buffer *line)
{
	const struct wait *subject = &finding->subject;
	const struct cause *cause = finding->causes.items;

	buffer_printf(line, "%s: ", heading_of(finding));
	text_add_thread(profile, subject->thread, line);
	buffer_printf(line, ", %s (%s)", as_duration(wait_length(subject)).text,
		      catalog_string(profile->catalog, subject->label));
	if (!finding->causes.count || cause->kind == CAUSE_UNKNOWN || finding_is_deadlock(finding))
		return;
	buffer_printf(
		line, "; for %s of it ",
		as_percent(time_of_predicate(&finding->causes, cause), wait_length(subject)).text);
	text_add_thread(profile, cause->thread, line);
	buffer_printf(line, " %s", predicate_of(cause));
}

int explanation_write_finding(const struct profile *profile, const struct finding *finding,
			      FILE *out)
{
	struct buffer story = BUFFER_INIT(MEM_REPORT), causes = BUFFER_INIT(MEM_REPORT);
	int err;

	add_wait(profile, &finding->subject, &story);
	add_chain(profile, finding, &story);
	buffer_printf(&story, "Where the time went:\n");
	add_causes(profile, finding, &causes);
	err = table_print(out, "ll", &story);
	return table_print(out, "rrl", &causes) ?: err;
}

int explanation_write_text(const struct profile *profile, const struct findings *findings,
			   FILE *out)
{
	size_t shown = 0;
	int err = 0;

	for (size_t i = 0; i < findings->list.count && shown < SHOWN_FINDINGS && !err; i++) {
		const struct finding *finding = &findings->list.items[i];

		if (finding->like != i)
			continue;
		fprintf(out, "%s%zu. %s%s at %s\n", shown ? "\n" : "", shown + 1,
			heading_of(finding),
			finding->subject.sort == SORT_SERIES ? ", the first" : "",
			as_moment(finding->subject.start_ns).text);
		shown++;
		err = explanation_write_finding(profile, finding, out);
		print_repeats(findings, i, out);
	}
	return err;
}

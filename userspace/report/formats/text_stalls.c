// SPDX-License-Identifier: GPL-2.0-or-later
/* The stalls view: trouble first, and the idle waits in one row. */
#include <inttypes.h>

#include "base/macros.h"
#include "report/formats/text.h"

#define STACK_INDENT "\t\t\t\t  "

struct table {
	enum wait_grouping grouping;
	bool of_short_waits;
	const char *alignment;
	const char *heading;
	/* Ends a row whose figures are there. */
	void (*end_row)(const struct report *report, const struct wait_group *group,
			struct buffer *lines);
};

static const char *string_of(const struct report *report, uint32_t string)
{
	return catalog_string(report->profile->catalog, string);
}

/* The time that a share is of. */
static uint64_t shown_ns(const struct report *report, const struct wait_sum by_idleness[2])
{
	return by_idleness[false].ns + (report->shows_idle ? by_idleness[true].ns : 0);
}

static const char *ending_of(enum wait_kind kind)
{
	return kind == WAIT_LOCK || kind == WAIT_GIL ? "held by" : "woken by";
}

static void add_ender(const struct report *report, const struct wait_group *group,
		      struct buffer *lines)
{
	if (!group->site.ender)
		return;
	buffer_printf(lines, ", %s ", ending_of(group->site.kind));
	text_add_thread(report->profile, group->site.ender, lines);
	if (group->ender_ns != group->sum.ns)
		buffer_printf(lines, " for %s of the time",
			      as_percent(group->ender_ns, group->sum.ns).text);
	if (group->nr_enders > 1)
		buffer_printf(lines, ", and %s", as_counted(group->nr_enders - 1, "other").text);
}

static void add_waiters(const struct report *report, const struct wait_group *group,
			struct buffer *lines)
{
	if (group->nr_threads > 1) {
		buffer_printf(lines, "in %s", as_counted(group->nr_threads, "thread").text);
		return;
	}
	buffer_printf(lines, "in thread ");
	text_add_thread(report->profile, group->site.thread, lines);
}

static void add_short_stack(const struct report *report, const char *indent, const char *word,
			    uint32_t stack, struct buffer *lines)
{
	if (!stack)
		return;
	buffer_printf(lines, "%s%s ", indent, word);
	text_add_brief_stack(report->profile->catalog, stack, 0, lines);
}

static void end_stack_row(const struct report *report, const struct wait_group *group,
			  struct buffer *lines)
{
	const struct wait_site *site = &group->site;

	buffer_printf(lines, "%s%s%s%s", string_of(report, site->label),
		      site->is_short ? ", short waits" : "", site->is_idle ? ", idle" : "",
		      site->is_ongoing ? ", ongoing" : "");
	if (text_is_brief(report)) {
		buffer_printf(lines, ": ");
		text_add_stack(report, site->stack, STACK_INDENT, lines);
		if (site->ender) {
			buffer_printf(lines, STACK_INDENT);
			add_waiters(report, group, lines);
			add_ender(report, group, lines);
			buffer_printf(lines, "\n");
		}
		return;
	}
	buffer_printf(lines, ", ");
	add_waiters(report, group, lines);
	add_ender(report, group, lines);
	buffer_printf(lines, "\n" STACK_INDENT);
	text_add_stack(report, site->stack, STACK_INDENT, lines);
	add_short_stack(report, STACK_INDENT, "woken from", site->ender_stack, lines);
}

static void end_kind_row(const struct report *report, const struct wait_group *group,
			 struct buffer *lines)
{
	bool is_known = group->sum.runnable_ns || facts_know_runnable(&report->profile->facts);

	buffer_printf(lines, "%s\t%s\n", is_known ? as_duration(group->sum.runnable_ns).text : "-",
		      string_of(report, group->site.label));
}

static void end_thread_row(const struct report *report, const struct wait_group *group,
			   struct buffer *lines)
{
	text_end_thread_row(report->profile, group->site.thread, lines);
}

static void end_lock_row(const struct report *report, const struct wait_group *group,
			 struct buffer *lines)
{
	const struct catalog_thread *thread =
		catalog_thread(report->profile->catalog, group->site.thread);

	if (group->site.lock)
		buffer_printf(lines, "0x%" PRIx64 " of process %u, ", group->site.lock,
			      thread->pid);
	buffer_printf(lines, "waited for ");
	add_waiters(report, group, lines);
	add_ender(report, group, lines);
	buffer_printf(lines, "\n");
	add_short_stack(report, STACK_INDENT, "at", group->site.stack, lines);
}

static void end_waker_row(const struct report *report, const struct wait_group *group,
			  struct buffer *lines)
{
	text_add_thread(report->profile, group->site.ender, lines);
	buffer_printf(lines, "\n");
	add_short_stack(report, STACK_INDENT, "at", group->site.ender_stack, lines);
}

static void end_short_row(const struct report *report, const struct wait_group *group,
			  struct buffer *lines)
{
	buffer_printf(lines, "%s%s: ", string_of(report, group->site.label),
		      group->site.is_idle ? ", idle" : "");
	text_add_brief_stack(report->profile->catalog, group->site.stack, 0, lines);
}

/* Samples say nothing of how many short waits there were, or of the longest. */
static void add_figures(const struct table *table, const struct wait_sum *sum, bool has_short_waits,
			const char *share, struct buffer *lines)
{
	buffer_printf(lines, "%s\t%s\t", as_duration(sum->ns).text, share);
	if (!table->of_short_waits)
		buffer_printf(lines, "%s\t%s\t", has_short_waits ? "-" : as_count(sum->count).text,
			      sum->longest_ns && !has_short_waits ?
				      as_duration(sum->longest_ns).text :
				      "-");
}

/* Many short waits for a lock can be worse than any stall, so they rank among the stalls. */
static struct wait_selection selection_for(const struct report *report, const struct table *table)
{
	return (struct wait_selection){
		.with_idle = report->shows_idle,
		.short_waits = table->of_short_waits,
		.with_short_trouble = text_is_brief(report) || table->grouping == WAITS_BY_LOCK ||
				      table->grouping == WAITS_BY_ENDER,
	};
}

static int print_table(const struct report *report, const struct table *table, FILE *out)
{
	const struct wait_totals *totals = &report->profile->wait_totals;
	const struct wait_sum *sums = table->of_short_waits ? totals->short_waits : totals->stalls;
	bool has_idle_row =
		table->grouping == WAITS_BY_STACK && !report->shows_idle && sums[true].ns;
	struct wait_selection selection = selection_for(report, table);
	uint64_t whole_ns = shown_ns(report, sums);
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	struct wait_groups groups = { 0 };
	int err =
		group_waits(totals, report->profile->catalog, table->grouping, selection, &groups);

	if (selection.with_short_trouble)
		whole_ns += short_trouble_ns(totals);
	if (!err && (groups.rows.count || has_idle_row)) {
		buffer_printf(&lines, "%s\n", table->heading);
		for (size_t i = 0; i < text_rows(report, groups.rows.count); i++) {
			const struct wait_group *group = &groups.rows.items[i];

			add_figures(table, &group->sum, group->has_short_waits,
				    as_percent(group->sum.ns, whole_ns).text, &lines);
			table->end_row(report, group, &lines);
		}
		if (has_idle_row) {
			add_figures(table, &sums[true], false, "-", &lines);
			buffer_printf(&lines, "idle waits; --idle shows them\n");
		}
		err = text_print_rows(report, out, table->alignment, &lines, groups.rows.count);
	}
	wait_groups_free(&groups);
	return err;
}

static int print_longest(const struct report *report, FILE *out)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);
	struct wait_list longest = { 0 };
	int err = list_longest_stalls(&report->profile->history, report->shows_idle, report->top,
				      &longest);

	buffer_printf(&lines, "BEGAN\tLENGTH\tLONGEST STALLS\n");
	for (size_t i = 0; i < longest.count; i++) {
		const struct wait *wait = &longest.items[i];
		uint32_t ender = wait->kind == WAIT_LOCK ? wait->holder : wait->waker;

		buffer_printf(&lines, "%s\t%s\t%s%s, in thread ", as_moment(wait->start_ns).text,
			      as_duration(wait_length(wait)).text, string_of(report, wait->label),
			      wait->is_ongoing ? ", ongoing" : "");
		text_add_thread(report->profile, wait->thread, &lines);
		if (ender) {
			buffer_printf(&lines, ", %s ", ending_of(wait->kind));
			text_add_thread(report->profile, ender, &lines);
		}
		buffer_printf(&lines, "\n");
		add_short_stack(report, "\t\t  ", "at", wait->stack, &lines);
	}
	if (!err && longest.count)
		err = text_print_rows(report, out, "lrl", &lines, longest.count);
	buffer_free(&lines);
	array_free(&longest, MEM_REPORT);
	return err;
}

static void print_total(const struct wait_sum by_idleness[2], FILE *out)
{
	fprintf(out, "%s in all", as_duration(by_idleness[false].ns + by_idleness[true].ns).text);
	if (by_idleness[true].ns)
		fprintf(out, ", of which %s not idle", as_duration(by_idleness[false].ns).text);
}

static int print_short_waits(const struct report *report, FILE *out)
{
	static const struct table table = { WAITS_BY_STACK, true, "rrl", "TOTAL\t\tSTACK",
					    end_short_row };
	const struct wait_sum *sums = report->profile->wait_totals.short_waits;

	if (!shown_ns(report, sums))
		return 0;
	fprintf(out, "\nWaits under the threshold: about ");
	print_total(sums, out);
	fputc('\n', out);
	return print_table(report, &table, out);
}

int text_print_stalls(const struct report *report, FILE *out)
{
	static const struct table overviews[] = {
		{ WAITS_BY_KIND, false, "rrrrrl", "TOTAL\t\tCOUNT\tMAX\tRUNNABLE\tKIND",
		  end_kind_row },
		{ WAITS_BY_LOCK, false, "rrrrl", "TOTAL\t\tCOUNT\tMAX\tLOCK", end_lock_row },
		{ WAITS_BY_ENDER, false, "rrrrl", "TOTAL\t\tCOUNT\tMAX\tWAKER OR HOLDER",
		  end_waker_row },
		{ WAITS_BY_THREAD, false, "rrrrrrl", "TOTAL\t\tCOUNT\tMAX\tPID\tTID\tTHREAD",
		  end_thread_row },
	};
	static const struct table stacks = { WAITS_BY_STACK, false, "rrrrl",
					     "TOTAL\t\tCOUNT\tMAX\tSTACK", end_stack_row };
	const struct wait_sum *sums = report->profile->wait_totals.stalls;
	const struct wait_sum *short_sums = report->profile->wait_totals.short_waits;
	int err = 0;

	fprintf(out, "Stalls: %s, ", as_count(sums[false].count + sums[true].count).text);
	print_total(sums, out);
	if (text_is_brief(report) && short_sums[false].ns + short_sums[true].ns)
		fprintf(out, "; and about %s of short waits",
			as_duration(short_sums[false].ns + short_sums[true].ns).text);
	fputc('\n', out);
	if (!text_is_brief(report)) {
		err = print_longest(report, out);
		for (size_t i = 0; i < ARRAY_SIZE(overviews) && !err; i++)
			err = print_table(report, &overviews[i], out);
	}
	if (!err)
		err = print_table(report, &stacks, out);
	return err || text_is_brief(report) ? err : print_short_waits(report, out);
}

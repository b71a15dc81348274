// SPDX-License-Identifier: GPL-2.0-or-later
/* The frame of a text report: its head and its sections. */
#include "report/formats/text.h"

#include "base/macros.h"

static int print_head(const struct report *report, const struct profile *profile,
		      const char *heading, uint32_t title, FILE *out)
{
	struct buffer lines = BUFFER_INIT(MEM_REPORT);

	fprintf(out, "%s%s\n", heading, catalog_string(profile->catalog, title));
	describe_recording(profile, &lines);
	describe_quality(profile, report->view, &lines);
	return table_print(out, "ll", &lines);
}

static int print_section(const struct report *report, enum view view, FILE *out)
{
	fputc('\n', out);
	if (view == VIEW_INCIDENTS)
		return text_print_incidents(report, out);
	if (view == VIEW_MEMORY)
		return text_print_memory(report, out)	    ?:
			       report->by >= RANK_BY_THREAD ? text_print_processes(report, out) :
							      0;
	return (report->baseline ? text_print_diff : text_print_view)(report, view, out);
}

/* Short waits have a table among the stalls, though they are no part of that view's stacks. */
static const char *text_emptiness(const struct report *report, enum view view)
{
	if (view == VIEW_STALLS && !report->baseline &&
	    report->profile->wait_totals.short_waits[false].ns)
		return NULL;
	return describe_emptiness(report, view);
}

static int print_summary(const struct report *report, FILE *out)
{
	struct buffer missing = BUFFER_INIT(MEM_REPORT);
	int err = 0;

	if (!describe_emptiness(report, VIEW_INCIDENTS))
		err = print_section(report, VIEW_INCIDENTS, out);
	for (enum view view = 0; view < VIEW_INCIDENTS && !err; view++) {
		const char *emptiness = text_emptiness(report, view);

		/* Ours repeats two other views. */
		if (view == VIEW_WALL && !report->profile->facts.wall_is_sampled)
			continue;
		if (!emptiness)
			err = print_section(report, view, out);
		else if (view != VIEW_MEMORY)
			buffer_printf(&missing, "%s\t%s\n", view_table[view].name, emptiness);
	}
	if (missing.size)
		fputs("\nEmpty views\n", out);
	return table_print(out, "ll", &missing) ?: err;
}

int report_write_text(const struct report *report, FILE *out)
{
	const char *emptiness;
	int err = 0;

	if (report->baseline)
		err = print_head(report, report->baseline, "Before: ", report->baseline_title, out);
	if (!err)
		err = print_head(report, report->profile, report->baseline ? "After: " : "",
				 report->title, out);
	if (err)
		return err;
	if (report->view == VIEW_SUMMARY)
		return print_summary(report, out);
	emptiness = text_emptiness(report, report->view);
	if (emptiness)
		fprintf(out, "\n%s\n", emptiness);
	else
		err = print_section(report, report->view, out);
	if (!err && report->view == VIEW_LEAKS)
		err = text_print_unknown_leaks(report, out);
	return err;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of the text format share. Functions that return int give 0 or -ENOMEM. */
#ifndef JFRPROF_REPORT_FORMATS_TEXT_H
#define JFRPROF_REPORT_FORMATS_TEXT_H

#include "report/formats/ranking.h"
#include "report/formats/table.h"
#include "report/formats/units.h"

/* In a summary, a view gets its first table only, and a stack one line. */
static inline bool text_is_brief(const struct report *report)
{
	return report->view == VIEW_SUMMARY;
}

/* Appends "function (module)". */
void text_add_function(const struct catalog *catalog, uint32_t function, struct buffer *lines);

/* Ends a row with the frames of @stack, leaf first, each on a line that starts with @indent. */
void text_add_frames(const struct report *report, const struct catalog_stack *stack,
		     const char *indent, struct buffer *lines);
/* The same, except that a summary gets a few telling frames on one line. */
void text_add_stack(const struct report *report, uint32_t stack, const char *indent,
		    struct buffer *lines);

/* Ends a line with a few telling frames of @stack, from @first_frame on. */
void text_add_brief_stack(const struct catalog *catalog, uint32_t stack, uint32_t first_frame,
			  struct buffer *lines);

/* Appends "name (tid)", with its process's title where there is one. */
void text_add_thread(const struct profile *profile, uint32_t thread, struct buffer *lines);
/* Ends a row with three cells: the pid, the tid and the names. */
void text_end_thread_row(const struct profile *profile, uint32_t thread, struct buffer *lines);

/* How many of @count rows to show. */
size_t text_rows(const struct report *report, size_t count);

/* Prints a table of text_rows() out of @count rows after a blank line, and says what is left. */
int text_print_rows(const struct report *report, FILE *out, const char *alignment,
		    struct buffer *lines, size_t count);

/* Each prints the body of a view that is not empty. */
int text_print_view(const struct report *report, enum view view, FILE *out);
int text_print_diff(const struct report *report, enum view view, FILE *out);
int text_print_stalls(const struct report *report, FILE *out);
int text_print_memory(const struct report *report, FILE *out);
int text_print_incidents(const struct report *report, FILE *out);

/* What follows describe_incident()'s line: its stacks. */
int text_print_incident(const struct report *report, const struct incident *incident, FILE *out);

/* Tables of the views of what is live. Each prints nothing if it has no rows. */
int text_print_processes(const struct report *report, FILE *out);
int text_print_unknown_leaks(const struct report *report, FILE *out);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a profile out. Each format's function returns 0 or -ENOMEM; the caller checks ferror(). */
#ifndef JFRPROF_REPORT_FORMATS_REPORT_H
#define JFRPROF_REPORT_FORMATS_REPORT_H

#include <stdio.h>

#include "report/model/profile.h"

struct report {
	const struct profile *profile;
	const struct profile *baseline; /* to compare with, on the same catalog; or NULL */
	uint32_t title, baseline_title; /* string ids: the files' names */
	/* The same input with a detailed history, where the format shows causes and there are waits. */
	const struct profile *explained;
	enum view view;
	enum ranking_unit by;
	size_t top;	 /* rows in each table of text */
	bool shows_idle; /* in text and HTML, which otherwise fold idle stalls away */
};

int report_write_text(const struct report *report, FILE *out);
int report_write_json(const struct report *report, FILE *out);

/* These two take a view made of stacks. */
int report_write_collapsed(const struct report *report, FILE *out);
int report_write_pprof(const struct report *report, FILE *out);

/* Holds every view and opens on @report->view. */
int report_write_html(const struct report *report, FILE *out);
/* Holds every event of a profile whose log keeps all. */
int report_write_firefox(const struct report *report, FILE *out);

/*
 * Append lines of "Label<tab>text": what was recorded, and how far @view can be trusted.
 * VIEW_SUMMARY stands for all views. Failure shows in @lines->failed.
 */
void describe_recording(const struct profile *profile, struct buffer *lines);
void describe_quality(const struct profile *profile, enum view view, struct buffer *lines);

/* Appends what happened, in part of a line. */
void describe_incident(const struct catalog *catalog, const struct incident *incident,
		       struct buffer *lines);

/* The same for at most @most of the modules that lack names or lines, and for the remedies. */
void describe_gaps(const struct symbol_gaps *gaps, const struct catalog *catalog, size_t most,
		   struct buffer *lines);

/* Whether an empty @view would mean that nothing happened. */
bool was_recorded(const struct profile *profile, enum view view);

/* A sentence on why @view has nothing to show and what would fill it; NULL if it has. */
const char *describe_emptiness(const struct report *report, enum view view);

#endif

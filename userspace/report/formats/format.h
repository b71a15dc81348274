/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The formats in which a report can be written. */
#ifndef JFRPROF_REPORT_FORMATS_FORMAT_H
#define JFRPROF_REPORT_FORMATS_FORMAT_H

#include "report/formats/report.h"

#define FORMAT_MAX_EXTENSIONS 6

struct report_format {
	const char *name;
	const char *extensions[FORMAT_MAX_EXTENSIONS]; /* the usual one first; ends with NULL */
	int (*write)(const struct report *report, FILE *out);

	/* What the profile must keep. */
	bool needs_threads;
	bool needs_timeline;
	bool needs_addresses;
	bool needs_events;

	bool shows_all_views; /* also those that are not made of stacks */
	/* It is one view's stacks for another program, so remarks go to stderr. */
	bool is_bare;
	bool is_binary;
	bool is_wrapped;     /* to fit a terminal */
	bool counts_periods; /* where the others give CPU time too */
};

/* The first is the default. Ends with a NULL name. */
extern const struct report_format report_formats[];

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which events a report covers. */
#ifndef JFRPROF_REPORT_LOAD_FILTER_H
#define JFRPROF_REPORT_LOAD_FILTER_H

#include <regex.h>

#include "base/error.h"
#include "report/model/catalog.h"

struct moment {
	enum {
		MOMENT_UNSET,
		MOMENT_AFTER_START,
		MOMENT_BEFORE_END,
		MOMENT_TIME_OF_DAY, /* @ns since local midnight */
		MOMENT_DATE,	    /* @ns since the epoch */
	} kind;
	int64_t ns;
};

struct name_pattern {
	const char *text; /* not copied */
	regex_t *compiled;
	bool ignores; /* the stacks that have such a function; otherwise it keeps them */
};

/* Zeroed, it passes everything. */
struct filter {
	ARRAY(uint32_t) pids;
	ARRAY(const char *) threads; /* each a name, a glob or a thread id; not copied */
	ARRAY(struct name_pattern) patterns;
	bool hides_kernel;
	struct moment from, to;
};

/* These return 0, -ENOMEM, or -EINVAL with a sentence in @error. */
int filter_add_pids(struct filter *filter, const char *list, struct error *error);
int filter_add_thread(struct filter *filter, const char *pattern);
int filter_add_pattern(struct filter *filter, const char *text, bool ignores, struct error *error);
/* "90s" after the start, "-5m" before the end, "14:03:20" or "2026-01-31 14:03:20.5". */
int moment_parse(const char *text, struct moment *moment, struct error *error);

void filter_free(struct filter *filter);

bool filter_passes_pid(const struct filter *filter, uint32_t pid);
bool filter_passes_thread(const struct filter *filter, const struct catalog *catalog,
			  uint32_t thread);

/* Bit 0 if a pattern keeps the stacks that have a function called @name, and bit 1 if one ignores them. */
unsigned int filter_match_name(const struct filter *filter, const char *name);
/* @matches has the bits of all the functions of a stack. */
bool filter_passes_matches(const struct filter *filter, unsigned int matches);

/* Appends the options that make it, but for the range. */
void filter_describe(const struct filter *filter, struct buffer *text);

/* @moment, which is set, in ns since the epoch for a recording from @start_ns to @end_ns. */
int64_t moment_resolve(struct moment moment, int64_t start_ns, int64_t end_ns);

#endif

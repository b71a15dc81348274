/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands that read debug files share: --symbols, --debuginfod, and the search. */
#ifndef JFRPROF_REPORT_LOAD_NAMING_H
#define JFRPROF_REPORT_LOAD_NAMING_H

#include "report/frames/places.h"
#include "report/load/input.h"

#define NAMING_USAGE                                                                          \
	"  --symbols FILE|DIR\n"                                                              \
	"                     also look here for programs and debug files; may be repeated\n" \
	"  --debuginfod       download missing debug files from the servers in $DEBUGINFOD_URLS\n"

/* Zeroed, it has the usual places only. */
struct naming_options {
	ARRAY(const char *) paths;
	bool may_download;
};

struct input_list {
	const struct input *items;
	size_t count;
};

/* Returns 0 or -ENOMEM. */
int naming_add_path(struct naming_options *options, const char *path);
void naming_options_free(struct naming_options *options);

/*
 * Fills and resolves the empty @places for @sides, of which the baseline may be empty. What cannot
 * be read is passed over, for the next pass to report. Returns 0, or -errno with @error set.
 */
int naming_find(struct places *places, const struct naming_options *options, bool wants_lines,
		const struct input_list sides[NR_SIDES], struct error *error);

#endif

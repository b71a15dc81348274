/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line of "jfrprof report". */
#ifndef JFRPROF_CLI_REPORT_OPTIONS_H
#define JFRPROF_CLI_REPORT_OPTIONS_H

#include "cli/options.h"
#include "report/formats/format.h"
#include "report/load/filter.h"
#include "report/load/naming.h"
#include "report/model/view.h"

struct path_list {
	ARRAY(const char *) paths;
};

struct report_options {
	struct path_list files, baseline;
	const char *output; /* NULL for standard output */
	const struct report_format *format;
	enum view view;
	size_t top;
	bool shows_idle;
	struct filter filter;
	enum ranking_unit by;
	struct naming_options naming;
	bool no_inline;
	double most_growth; /* --fail-above, as a fraction; negative if it is not given */
};

/* Returns OPTIONS_PARSED, or the status to exit with. Free @options either way. */
int report_options_parse(int argc, char **argv, struct report_options *options);
void report_options_free(struct report_options *options);

#endif

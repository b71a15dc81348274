/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One screen of "jfrprof top": the hottest functions and the longest waits. */
#ifndef JFRPROF_REPORT_FORMATS_LIVE_H
#define JFRPROF_REPORT_FORMATS_LIVE_H

#include "report/model/profile.h"

struct live_layout {
	size_t nr_lines;
	bool by_total; /* sorts the functions with their callees' time */
	bool has_waits;
	const char *heading_on, *heading_off; /* around the heads of the tables */
};

/* Appends at most @layout->nr_lines lines. Returns 0 or -ENOMEM. */
int live_write(const struct profile *profile, const struct live_layout *layout, struct buffer *out);

#endif

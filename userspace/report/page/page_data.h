/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the page holds. data.js reads it. Functions that return int give 0 or -ENOMEM. */
#ifndef JFRPROF_REPORT_PAGE_PAGE_DATA_H
#define JFRPROF_REPORT_PAGE_PAGE_DATA_H

#include "base/json.h"
#include "report/formats/report.h"

/* page_cells.c: the varints. */
int page_write_stacks(const struct catalog *catalog, FILE *out);
void page_write_cells(const struct report *report, const struct profile *profile, FILE *out);

/* page_moments.c: a profile's members "cards", "waits", "scopes" and their like. */
int page_write_moments(const struct report *report, const struct profile *profile,
		       struct json *json);

/* A member whose value is what @print writes, or null if that is nothing. */
int page_write_printed(struct json *json, const char *key, const struct report *report,
		       const void *subject,
		       int (*print)(const struct report *report, const void *subject, FILE *out));

#endif

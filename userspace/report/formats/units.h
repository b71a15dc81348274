/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rounded numbers for people. Results are returned by value: printf("%s", as_bytes(n).text). */
#ifndef JFRPROF_REPORT_FORMATS_UNITS_H
#define JFRPROF_REPORT_FORMATS_UNITS_H

#include <stdint.h>

#include "report/model/view.h"

struct phrase {
	char text[64];
};

struct phrase as_count(uint64_t count);			    /* "12,345" */
struct phrase as_counted(uint64_t count, const char *noun); /* "1 stall", "2 stalls" */
struct phrase as_bytes(uint64_t bytes);			    /* "1.50 MiB" */
struct phrase as_duration(uint64_t ns);			    /* "20.0 ms" */
struct phrase as_date(int64_t ns);			    /* local time, with its zone */
struct phrase as_moment(int64_t ns);			    /* "2026-01-31 14:03:20.512", local */

struct phrase as_estimate(uint64_t bytes, double variance); /* "1.50 MiB ± 512 KiB" */

/* Says "100%" only of the whole, and "0%" only of nothing. */
struct phrase as_percent(uint64_t part, uint64_t whole);

/* In the unit of @view. A change is two's complement, and is written with its sign. */
struct phrase as_weight(enum view view, uint64_t weight);
struct phrase as_change(enum view view, uint64_t change);

#endif

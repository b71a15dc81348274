/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of describe.c that is about memory. Each takes any view. */
#ifndef JFRPROF_REPORT_FORMATS_DESCRIBE_MEMORY_H
#define JFRPROF_REPORT_FORMATS_DESCRIBE_MEMORY_H

#include "report/model/profile.h"

bool lacks_some_heaps(const struct profile *profile, enum view view);
/* All zeros for a view that has no reports. */
const struct live_report *live_report_of(const struct profile *profile, enum view view);
/* Exact figures have no errors, and old recordings do not say. */
bool view_has_errors(const struct profile *profile, enum view view);
bool view_has_growth(const struct profile *profile, enum view view);

/* Appends lines as describe_quality() does. */
void describe_memory(const struct profile *profile, enum view view, struct buffer *lines);

/* Why the empty @view does not mean that there was nothing; NULL if it may. */
const char *describe_empty_memory(const struct profile *profile, enum view view);

#endif

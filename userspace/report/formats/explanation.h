/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes findings out. The caller checks ferror(). */
#ifndef JFRPROF_REPORT_FORMATS_EXPLANATION_H
#define JFRPROF_REPORT_FORMATS_EXPLANATION_H

#include <stdio.h>

#include "report/model/findings.h"

/* Both return 0 or -ENOMEM. The second writes an array, and ends no line. */
int explanation_write_text(const struct profile *profile, const struct findings *findings,
			   FILE *out);
int explanation_write_json(const struct profile *profile, const struct findings *findings,
			   FILE *out);

/* The sentences and causes of one finding; and appending it in part of a line. */
int explanation_write_finding(const struct profile *profile, const struct finding *finding,
			      FILE *out);
void describe_finding(const struct profile *profile, const struct finding *finding,
		      struct buffer *line);

#endif

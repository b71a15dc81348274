/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text in aligned columns. */
#ifndef JFRPROF_REPORT_FORMATS_TABLE_H
#define JFRPROF_REPORT_FORMATS_TABLE_H

#include <stdio.h>

#include "base/buffer.h"

/*
 * Prints @lines, whose cells are parted by tabs, indented, and frees them. @alignment has an 'l'
 * or an 'r' for each column, at most 8. A line with fewer cells ends early: its last cell runs on
 * and widens nothing. Returns 0, or -ENOMEM if filling @lines had failed.
 */
int table_print(FILE *out, const char *alignment, struct buffer *lines);

#endif

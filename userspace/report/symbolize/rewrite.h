/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copies recordings with names, lines and inlined frames in their stacks. A chunk keeps its own
 * metadata and events, so that nothing is lost of one from an older or a newer release.
 */
#ifndef JFRPROF_REPORT_SYMBOLIZE_REWRITE_H
#define JFRPROF_REPORT_SYMBOLIZE_REWRITE_H

#include "report/frames/places.h"
#include "report/load/input.h"

struct rewrite_totals {
	uint64_t chunks, foreign_chunks, damaged_bytes;
};

/* @places are resolved. Returns 0, or -errno with a whole message in @error. */
int rewrite_inputs(const struct input *inputs, size_t count, struct places *places, FILE *out,
		   struct rewrite_totals *totals, struct error *error);

#endif

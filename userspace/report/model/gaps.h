/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The modules whose frames lack names or lines, and why. */
#ifndef JFRPROF_REPORT_MODEL_GAPS_H
#define JFRPROF_REPORT_MODEL_GAPS_H

#include "report/model/catalog.h"
#include "symbols/lines/answers.h"

struct symbol_gap {
	enum {
		GAP_PROBLEM,
		GAP_NO_BUILD_ID,
		GAP_NO_OFFSETS,
		GAP_NOT_COVERED,
		GAP_ONE_SIDED, /* it has lines, but its counterpart in a comparison has none */
	} kind;
	enum lines_problem problem;
	bool lacks_names;	 /* and not just lines */
	uint32_t name, build_id; /* strings */
	uint64_t frames;	 /* distinct ones */
};

/* Zeroed, it is empty. */
struct symbol_gaps {
	ARRAY(struct symbol_gap) list; /* the worst first */
};

#endif

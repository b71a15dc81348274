/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One view of a profile, and of its baseline, added up by function or by stack. */
#ifndef JFRPROF_REPORT_FORMATS_RANKING_H
#define JFRPROF_REPORT_FORMATS_RANKING_H

#include "report/formats/report.h"

#define SEVERAL UINT32_MAX

struct rank {
	/* What was added up. A thread or waker that differs among the cells is SEVERAL. */
	union {
		uint32_t function;
		struct cell_key key;
	};
	struct amount amount;
	uint64_t baseline_weight;
	size_t place; /* breaks ties while sorting */
	/* Functions only. @amount is what they did themselves; these include their callees. */
	uint64_t total, baseline_total;
};

struct ranking {
	ARRAY(struct rank) ranks;
};

enum grouping {
	BY_STACK, /* with its label, and whether it is open */
	BY_LABEL,
};

/* Each fills the zeroed @ranking, heaviest first, and returns 0 or -ENOMEM. Free it either way. */
int rank_functions(const struct report *report, enum view view, struct ranking *ranking);
int rank_cells(const struct report *report, enum view view, enum grouping grouping,
	       struct ranking *ranking);
int rank_threads(const struct report *report, enum view view, struct ranking *ranking);
/*
 * Threads or processes by their names, with the baseline's. A rank's label is the name, its thread
 * one of them, and its count how many threads or processes have that name.
 */
int rank_names(const struct report *report, enum view view, enum ranking_unit unit,
	       struct ranking *ranking);

/* What the text gives as a view's total, which for stalls leaves out idle ones unless asked. */
uint64_t shown_total(const struct report *report, const struct profile *profile, enum view view);

/* Largest @score first. Ranks that score alike keep their order. */
void ranking_sort(struct ranking *ranking, int64_t (*score)(const struct rank *rank));
int64_t rank_total(const struct rank *rank);

void ranking_free(struct ranking *ranking);

#endif

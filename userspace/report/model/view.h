/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The questions that a report can answer. */
#ifndef JFRPROF_REPORT_MODEL_VIEW_H
#define JFRPROF_REPORT_MODEL_VIEW_H

#include <stdbool.h>

enum view {
	VIEW_CPU,
	VIEW_ALLOC,
	VIEW_LEAKS,
	VIEW_LATENCY,
	VIEW_STALLS,
	VIEW_WALL,
	VIEW_RESIDENT,
	VIEW_MEMORY,
	VIEW_INCIDENTS,
	VIEW_SUMMARY,
	VIEW_COUNT
};

/* The views before this one are made of stacks. */
#define STACK_VIEW_COUNT VIEW_MEMORY

struct view_info {
	const char *name;
	const char *title;
	const char *counted;			/* what struct amount counts, in the singular */
	const char *label;			/* what a cell's label is */
	const char *pprof_count, *pprof_weight; /* sample types, named as Go names them */
	bool in_bytes;				/* the weight; otherwise in ns */
	bool is_snapshot;	  /* what was there at one moment, not what happened over time */
	const char *if_off;	  /* says what would fill the view */
	const char *if_quiet;	  /* the same, when its event was enabled */
	const char *if_no_module; /* the same, of a view that perf events cannot fill */
};

extern const struct view_info view_table[VIEW_COUNT];

#endif

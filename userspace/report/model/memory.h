/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the reports of leaks and of resident pages say beside their cells, and memory over time. */
#ifndef JFRPROF_REPORT_MODEL_MEMORY_H
#define JFRPROF_REPORT_MODEL_MEMORY_H

#include <math.h>

#include "base/buffer.h"

#define MEMORY_SERIES_POINTS 400

enum page_kind {
	PAGES_ANONYMOUS,
	PAGES_FILE,
	PAGES_SHARED,
	PAGE_KIND_COUNT
};

enum memory_ending {
	MEMORY_IN_USE,
	MEMORY_EXITED,
	MEMORY_OOM_KILLED,
};

/* The kernel's own figures for a process, in the last report that has it. */
struct process_size {
	uint32_t pid;
	uint32_t name;	     /* string */
	uint32_t unmeasured; /* string: why its allocations are not seen; 0 if they are */
	enum memory_ending ending;
	int64_t seen_ns;
	uint64_t bytes[PAGE_KIND_COUNT], bytes_at_start[PAGE_KIND_COUNT];
	uint64_t live_bytes; /* the most from @seen_ns on, and so before any frees as it ended */
};

/* How much of the growth of those processes, since their recorders began, a view accounts for. */
struct explained_growth {
	bool is_known;
	int64_t grown;
	uint64_t explained; /* may be more: blocks need not be touched, and older memory can go */
	double variance;    /* of @explained */
	uint64_t freed_at_end; /* blocks that were live when an ended process was last seen */
};

/* A stack whose blocks are freed unseen, so that what it holds is unknown. It has no cells. */
struct unknown_leak {
	uint32_t stack;
	uint64_t unseen_frees;
};

/* The last reading in each of equal parts of the report's range. A part with none has time 0. */
struct memory_series {
	struct memory_point {
		int64_t time_ns;
		uint64_t bytes;
	} points[MEMORY_SERIES_POINTS];
};

/* What is known of the last reports of one kind. */
struct live_report {
	bool is_incomplete; /* records were lost */
	bool is_missing;    /* a recorder followed this, but left no report */
	bool lacks_errors;  /* it is from before they were recorded */
	bool omits_earlier; /* what an earlier recorder of the same processes last saw */
	int64_t age_ns;	    /* how long a recording went on after it */
};

/* Zeroed, it is empty. */
struct memory_findings {
	struct live_report leaks, resident;
	bool leaks_unweighted; /* they are single old objects, not estimates */
	/* Cells have their growth over this last part of the run: about half, or since a dump. */
	uint64_t growth_span_ns;
	bool growth_since_dump;

	ARRAY(struct process_size) processes;	  /* largest anonymous growth first */
	ARRAY(struct unknown_leak) unknown_leaks; /* most unseen frees first */
	struct explained_growth by_leaks;	  /* of anonymous memory */
	struct explained_growth by_pages[PAGE_KIND_COUNT];

	/* Of all targets: their resident memory, its anonymous part, and the two views' totals. */
	struct memory_series resident_bytes, anonymous_bytes, sampled_bytes, live_heap_bytes;
};

extern const char *const page_kind_names[PAGE_KIND_COUNT];

/* The label of a cell of resident pages starts with the name of their kind. */
enum page_kind page_kind_of(const char *label);

void memory_findings_free(struct memory_findings *memory);
/* Puts the lists in their order, and joins the unknown leaks of one stack. */
void memory_findings_settle(struct memory_findings *memory);

/* @point lies from @from_ns to @to_ns. */
void memory_series_add(struct memory_series *series, struct memory_point point, int64_t from_ns,
		       int64_t to_ns);

static inline int64_t process_growth(const struct process_size *process, enum page_kind kind)
{
	return process->bytes[kind] - process->bytes_at_start[kind];
}

static inline uint64_t growth_unexplained(const struct explained_growth *growth)
{
	uint64_t known = growth->explained + growth->freed_at_end;

	return growth->grown > 0 && (uint64_t)growth->grown > known ? growth->grown - known : 0;
}

/* The truth is this near to an estimate 19 times in 20. */
static inline uint64_t estimate_error(double variance)
{
	return fmin(2 * sqrt(variance), 0x1p62);
}

/* As far as three digits can show. */
static inline bool estimate_is_exact(uint64_t bytes, double variance)
{
	return estimate_error(variance) <= bytes / 1000;
}

#endif

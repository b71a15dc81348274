/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A recorder lists all that is live or resident now and then, as a batch of events with one start
 * time. Only its last batch says what is there; an earlier one gives the growth.
 */
#ifndef JFRPROF_REPORT_LOAD_LIVE_HISTORY_H
#define JFRPROF_REPORT_LOAD_LIVE_HISTORY_H

#include "report/load/loader.h"

struct live_entry {
	struct cell cell;
	int64_t since_ns; /* the oldest allocation or touch */
	enum memory_ending ending;
	enum page_kind kind; /* of resident pages */
	bool is_unknown;     /* a leak; its count is of unseen frees */
};

struct live_batch {
	int64_t time_ns;
	uint64_t chunk; /* the number of the chunk that it came from; 0 if there is no batch */
	bool is_periodic, leaks_unweighted;
	struct live_report leaks, resident;
	ARRAY(struct live_entry) entries;
	ARRAY(struct process_size) processes;
};

/* Of one run of a recorder. */
struct live_history {
	struct live_batch incoming, base, last;
	/* The times of its latest totals, or 0. */
	int64_t leaks_until_ns, resident_until_ns;
	int64_t start_ns; /* 0 unless the recorder is ours */
	int64_t clock;	  /* which the recorders of one repository share */
	uint64_t first_chunk;
	uint32_t host;
};

/* Both return NULL when out of memory, with the catalog marked as failed. */
struct live_history *live_history_get(struct profile_loader *loader);
/* The batch that @event belongs to. */
struct live_batch *live_history_batch(struct profile_loader *loader, const struct jfr_item *event);

#endif

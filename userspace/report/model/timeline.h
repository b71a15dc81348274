/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps cells apart by time, as finely as a page of bounded size can hold. */
#ifndef JFRPROF_REPORT_MODEL_TIMELINE_H
#define JFRPROF_REPORT_MODEL_TIMELINE_H

#include "report/model/cells.h"

struct timeline {
	int64_t start_ns;
	int64_t slot_ns; /* 0 if the profile keeps no timeline */
	uint32_t slots;
	size_t most_cells; /* before it gets coarser */
	bool is_split;	   /* into the roles of enum cell_role */
};

/* What an event's time stands for. */
enum event_shape {
	ONE_EVENT, /* which counts in every range that it reaches into; its runnable part is its end */
	MANY_EVENTS, /* spread evenly */
};

void timeline_init(struct timeline *timeline, int64_t start_ns, int64_t end_ns);

/* Gives each slot its share of the event. Returns 0 or -ENOMEM. */
int timeline_add(struct timeline *timeline, struct cells *cells, const struct cell *event,
		 enum event_shape shape, int64_t start_ns, int64_t end_ns);

/* What falls from @from up to @to of @amount, if that is spread over @whole. The parts add up. */
uint64_t even_part(uint64_t amount, uint64_t from, uint64_t to, uint64_t whole);

#endif

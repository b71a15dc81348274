/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a recording lacks: events that were dropped, and stacks that were cut short. */
#ifndef JFRPROF_RECORDER_LOSSES_H
#define JFRPROF_RECORDER_LOSSES_H

#include "recorder/recorder.h"
#include "resolve/dispatch.h"

struct loss {
	const char *event;
	const char *reason;
	uint64_t count;
};

/* Zeroed, it is empty. */
struct losses {
	ARRAY(struct loss) unwritten;
	uint64_t counters_written[JFRPROF_NR_COUNTERS];
	uint64_t lost_at_last_flush;
	struct recorder_summary totals; /* of losses */
};

void losses_free(struct losses *losses);

/* Both strings must outlive the recording. */
void losses_add(struct losses *losses, const char *event, const char *reason, uint64_t count);

/* Whether the source owes records about losses that are new since this last returned true. */
bool losses_need_flush(struct losses *losses, const struct jfrprof_status *status);

/* Writes what is new, and zeroes the counts that it takes from @source and @dispatcher. */
void losses_write(struct losses *losses, struct jfr_writer *writer, struct source *source,
		  struct dispatcher *dispatcher);

#endif

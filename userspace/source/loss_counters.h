/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a source's counters count losses, and what each is called wherever it is shown. */
#ifndef JFRPROF_SOURCE_LOSS_COUNTERS_H
#define JFRPROF_SOURCE_LOSS_COUNTERS_H

#include <stdbool.h>
#include <stddef.h>

#include "uapi/jfrprof.h"

struct loss_counter {
	enum jfrprof_counter counter;
	const char *name; /* in "jfrprof status" */
	/* For jfrprof.EventsLost. NULL if records of their own carry the count. */
	const char *event;
	const char *reason;
	bool owes_records; /* a rise calls for the source's report_losses() */
};

extern const struct loss_counter loss_counters[];
extern const size_t nr_loss_counters;

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events one by one, for the formats that show them so. Zeroed, it keeps none. */
#ifndef JFRPROF_REPORT_MODEL_EVENT_LOG_H
#define JFRPROF_REPORT_MODEL_EVENT_LOG_H

#include "report/model/history.h"

/* Of the views cpu and alloc. */
struct logged_sample {
	int64_t time_ns;
	uint64_t value; /* ns, or bytes */
	uint32_t thread, stack;
	uint32_t view;
};

struct event_log {
	bool keeps_all;
	size_t most_scopes; /* otherwise; past that it has none, and @is_full */
	bool is_full;
	ARRAY(struct logged_sample) samples;
	struct wait_list waits; /* and scopes */
};

/* Both return 0 or -ENOMEM. */
int event_log_add_sample(struct event_log *log, struct logged_sample sample);
int event_log_add_wait(struct event_log *log, const struct wait *wait);

void event_log_free(struct event_log *log);

#endif

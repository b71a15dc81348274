// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/event_log.h"

#include <errno.h>

int event_log_add_sample(struct event_log *log, struct logged_sample sample)
{
	struct logged_sample *slot;

	if (!log->keeps_all)
		return 0;
	slot = array_push(&log->samples, MEM_REPORT);
	if (!slot)
		return -ENOMEM;
	*slot = sample;
	return 0;
}

int event_log_add_wait(struct event_log *log, const struct wait *wait)
{
	struct wait *slot;

	if (!log->keeps_all && (wait->sort != SORT_SCOPE || log->is_full))
		return 0;
	if (!log->keeps_all && log->waits.count == log->most_scopes) {
		log->is_full = true;
		array_free(&log->waits, MEM_REPORT);
		return 0;
	}
	slot = array_push(&log->waits, MEM_REPORT);
	if (!slot)
		return -ENOMEM;
	*slot = *wait;
	return 0;
}

void event_log_free(struct event_log *log)
{
	array_free(&log->samples, MEM_REPORT);
	array_free(&log->waits, MEM_REPORT);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/shares/weighted_event.h"

#include "base/memory.h"

struct weighted_event *weighted_event_keep(const struct weighted_event *event)
{
	struct weighted_event *copy = mem_alloc(MEM_RECORDER, sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *event;
	jfr_hold(copy->thread);
	jfr_hold(copy->waker);
	jfr_hold(copy->holder);
	jfr_hold(copy->stack);
	return copy;
}

void weighted_event_free(struct weighted_event *event)
{
	jfr_release(event->thread);
	jfr_release(event->waker);
	jfr_release(event->holder);
	jfr_release(event->stack);
	mem_free(MEM_RECORDER, event);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stack of a thread that crashes, from the tracepoint at which its signal is delivered. */
#ifndef JFRPROF_SOURCE_PERF_CRASHES_H
#define JFRPROF_SOURCE_PERF_CRASHES_H

#include "source/perf/events.h"
#include "source/perf/samples.h"

/*
 * Puts the tracepoint in @events, if tracefs shows it and this user may have it. Returns a
 * descriptor that keeps it registered, since every last close waits for the whole machine; or -1.
 */
int crashes_find_tracepoint(struct perf_events *events);

/* During a drain. Returns false if @record makes no sense. */
bool crashes_take_sample(struct tasks *tasks, struct perf_thread *thread,
			 const struct perf_event_header *record, void *event_room);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/crashes.h"

#include <string.h>

#define TRACEPOINT "tracing/events/signal/signal_deliver/id"

/* How the tracepoint's fields start. */
struct delivery {
	uint32_t common[2];
	int32_t signal, error, code;
};

int crashes_find_tracepoint(struct perf_events *events)
{
	struct perf_event_attr attributes = perf_common_attributes();
	int fd;

	attributes.type = PERF_TYPE_TRACEPOINT;
	attributes.config = proc_number("/sys/kernel/" TRACEPOINT, 0) ?:
				    proc_number("/sys/kernel/debug/" TRACEPOINT, 0);
	attributes.sample_type |= PERF_SAMPLE_RAW;
	attributes.exclude_kernel = 0;
	fd = attributes.config ? perf_open(&attributes, 0, -1, 0) : -1;
	events->signal_tracepoint = fd < 0 ? 0 : attributes.config;
	return fd < 0 ? -1 : fd;
}

bool crashes_take_sample(struct tasks *tasks, struct perf_thread *thread,
			 const struct perf_event_header *record, void *event_room)
{
	struct jfrprof_fatal_signal_record *written = event_room;
	struct perf_process *process = thread->process;
	struct delivery delivery;
	struct sample sample;

	if (!sample_parse(record, SAMPLE_STACK | SAMPLE_RAW, &sample) ||
	    sample.raw_bytes < sizeof(delivery))
		return false;
	memcpy(&delivery, sample.raw, sizeof(delivery));
	/* The first process of a namespace outlives a signal that is only sent to it. */
	if (process->fatal_signal || (process->identity.inner_pid == 1 && delivery.code <= 0))
		return true;
	process->fatal_signal = delivery.signal;
	*written = (struct jfrprof_fatal_signal_record){ .signal = delivery.signal,
							 .code = delivery.code };
	sample_write(tasks, thread, &sample, event_room, JFRPROF_RECORD_FATAL_SIGNAL,
		     sizeof(*written));
	return true;
}

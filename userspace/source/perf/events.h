/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The perf events of a recording: for each thread or cgroup, and each CPU, one in each role. */
#ifndef JFRPROF_SOURCE_PERF_EVENTS_H
#define JFRPROF_SOURCE_PERF_EVENTS_H

#include "base/buffer.h"
#include "base/map.h"
#include "source/perf/buffers.h"

enum event_role {
	ROLE_CHANGES, /* forks, names, mappings and exits */
	/*
	 * A new thread's clock starts from zero, so what it runs after its last sample is never seen,
	 * and a short life not at all. While threads come and go, the fine clock runs instead.
	 */
	ROLE_CLOCK,
	ROLE_FINE_CLOCK,
	ROLE_SWITCHES,
	ROLE_FAULTS,	   /* each, with only its address */
	ROLE_FAULT_STACKS, /* every so many */
	ROLE_CRASHES,
	NR_EVENT_ROLES
};

struct perf_event {
	int fd;
	enum event_role role;
	uint32_t family; /* the events that one call opened; later ones have higher numbers */
};

struct event_scope {
	int id; /* a thread, a cgroup's descriptor, or -1 for every task */
	bool is_cgroup;
	bool at_exec;
};

struct perf_events {
	struct perf_buffers *buffers;
	ARRAY(struct perf_event) all;
	struct map index_by_id;
	uint32_t nr_families;

	/* Set these before the first event is opened. A period of 0 leaves that clock out. */
	uint64_t period_ns[NR_EVENT_ROLES];
	bool samples_kernel;
	bool takes_kernel_frames;
	bool takes_stacks;
	bool reports_switches;
	uint64_t faults_per_stack;  /* 0 for no faults */
	uint64_t signal_tracepoint; /* its id; 0 for no crashes */

	bool is_fine;
};

void perf_events_init(struct perf_events *events, struct perf_buffers *buffers);

/* Opens a family and starts it. Returns 0 or -errno, and then has opened nothing. */
int perf_events_open(struct perf_events *events, struct event_scope scope);
void perf_events_stop(struct perf_events *events);
void perf_events_close(struct perf_events *events);

/* NULL for one that has been closed. */
const struct perf_event *perf_event_by_id(const struct perf_events *events, uint64_t id);

void perf_events_set_fine(struct perf_events *events, bool is_fine);

/* The CPU time that the clocks have run for, sampled or not. It visits every thread. */
uint64_t perf_events_clock_ns(const struct perf_events *events);

/* The most bytes of stack that a sample carries. */
size_t perf_events_copy_bytes(const struct perf_events *events);

#endif

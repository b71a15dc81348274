/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Resident memory. The kernel cannot choose faults by their address, so every so many come with a
 * stack, and their pages stand for the rest. All come with their address: a page that another fault
 * brings in again is no longer the sample that it was, or memory that is reused would count many times.
 */
#ifndef JFRPROF_SOURCE_PERF_FAULTS_H
#define JFRPROF_SOURCE_PERF_FAULTS_H

#include "source/perf/events.h"
#include "source/perf/samples.h"

struct faults {
	struct source *source;
	struct perf_events *events;
	struct tasks *tasks;
	void *event_room;
	unsigned int interval_bits;
	struct map by_space;	    /* -> struct sampled_space, owned */
	uint64_t followed_until_id; /* a later space may be alive without being in the map */
};

void faults_configure(struct faults *faults, uint64_t interval_bytes);
void faults_free(struct faults *faults);

/* As check_pages() of a source. Only anonymous pages count as resident. */
int faults_check_pages(struct faults *faults, struct jfrprof_check_pages *request);

/* The rest are for use during a drain. */
void faults_take_sample(struct faults *faults, const struct perf_event *event,
			struct perf_thread *thread, const struct perf_event_header *record);

/* Announces the programs that are new, even idle ones, and forgets those that are gone. */
void faults_follow_processes(struct faults *faults);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of one address space's resident memory, and how it is reported. */
#ifndef JFRPROF_FEATURES_RESIDENT_PROCESS_MEMORY_H
#define JFRPROF_FEATURES_RESIDENT_PROCESS_MEMORY_H

#include "features/heap/heap.h"
#include "features/resident/touched_pages.h"

enum process_ending {
	PROCESS_RUNS,
	PROCESS_EXITED,
	PROCESS_OUT_OF_MEMORY,
};

struct process_memory {
	uint32_t pid;
	char name[JFRPROF_COMM_SIZE];
	struct heap_sight heap;
	enum process_ending ending;
	bool was_dumped; /* since it ended */

	struct jfrprof_resident resident, at_start;
	uint64_t seen_at;	   /* when those were read; 0 if they never were */
	const struct leaks *leaks; /* or NULL */
	uint64_t live_bytes;	   /* the most that its live blocks have come to since then */

	struct touched_pages pages;
	uint64_t sampled_bytes; /* as of the last check of its pages */
	uint64_t faulted_at;
	bool awaits_check; /* something has happened since */
	uint64_t next_check_at;
};

/* Both return how many pages found no memory. */
size_t process_memory_take_fault(struct process_memory *process, const struct event *event);
size_t process_memory_write(struct process_memory *process, struct recorder *recorder,
			    unsigned int time_slices);

/* Reads its figures and, when that is due or @for_report, the state of its pages. */
void process_memory_check(struct process_memory *process, struct recorder *recorder,
			  bool for_report);

#endif

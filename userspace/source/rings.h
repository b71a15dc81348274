/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a session's per-CPU rings as one stream, in time order. */
#ifndef JFRPROF_SOURCE_RINGS_H
#define JFRPROF_SOURCE_RINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "source/source.h"

struct ring;

struct rings {
	struct ring *by_cpu;
	struct ring **merge_heap;
	struct jfrprof_record *whole; /* the last record whose stack was put together */
	unsigned int nr_cpus;
	unsigned int nr_mapped;
	size_t ring_bytes;
	bool has_overflowed; /* the module has refused a record for lack of room */
	uint64_t nr_broken;
};

int rings_init(struct rings *rings, unsigned int nr_cpus, size_t ring_bytes);
void rings_free(struct rings *rings);

/* Maps the rings that have appeared since the last call. */
int rings_map_new(struct rings *rings, int session_fd);

/*
 * Passes every record up to the time @horizon_ns to @read, and gives its room back. Returns how
 * often a record made no sense, so that it, or the rest of its ring, had to be skipped.
 */
uint64_t rings_drain(struct rings *rings, uint64_t horizon_ns, record_reader *read, void *context);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a session's per-CPU rings as one stream, in time order. */
#ifndef JFRPROF_SOURCE_RINGS_H
#define JFRPROF_SOURCE_RINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "source/session.h"

struct ring;

struct rings {
	struct ring *by_cpu;
	struct ring **merge_heap;
	unsigned int nr_cpus;
	unsigned int nr_mapped;
	size_t ring_bytes;
	uint64_t nr_broken; /* times that a record's size made no sense, and a ring was skipped */
};

/* @record's size is checked, the rest is not. It is valid only during the call. */
typedef void rings_reader(void *context, const struct jfrprof_record *record);

int rings_init(struct rings *rings, unsigned int nr_cpus, size_t ring_bytes);
void rings_free(struct rings *rings);

/* Maps the rings that have appeared since the last call. */
int rings_map_new(struct rings *rings, int session_fd);

/* Whether the module has ever refused a record for lack of room. */
bool rings_have_overflowed(const struct rings *rings);

/* Passes every record up to the time @horizon_ns to @read, and gives its room back. */
void rings_drain(struct rings *rings, uint64_t horizon_ns, rings_reader *read, void *context);

#endif

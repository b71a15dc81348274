/* SPDX-License-Identifier: MIT */
/*
 * What the recordings want of this process. The kernel is asked once per epoch, and the answer is
 * shared by all threads, none of which ever waits for another.
 */
#ifndef JFRPROF_LIB_QUERY_H
#define JFRPROF_LIB_QUERY_H

#include "lib/core/device.h"
#include "uapi/jfrprof_emit.h"

/* JFRPROF_LIBRARY_*, defined by each library: how it says hello. */
extern uint32_t query_library;

/* Changes whenever the answer may have, as it does in a forked child. Never 0. */
static inline uint64_t query_epoch(void)
{
	return 1ULL << 32 | *device_generation;
}

/* Fills in the samplers of @answer, and returns the epoch in which they hold. */
uint64_t query_samplers(struct jfrprof_query *answer);

/* In nanoseconds, or JFRPROF_SCOPES_OFF. */
uint64_t query_scope_threshold(void);

#endif

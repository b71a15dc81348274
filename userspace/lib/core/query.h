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
extern const uint32_t query_library;

/* Rises at a fork and at each new attempt to reach the device; starts at 1. */
extern _Atomic uint32_t query_round;

/* Changes whenever the answer may have. Never 0, and read without a system call. */
static inline uint64_t query_epoch(void)
{
	return (uint64_t)query_round << 32 | *device_generation;
}

/* Fills in the samplers of @answer, and returns the epoch in which they hold. */
uint64_t query_samplers(struct jfrprof_query *answer);

/* In nanoseconds, or JFRPROF_SCOPES_OFF. */
uint64_t query_scope_threshold(void);

/* If the device could not be reached, starts a new epoch, though at most once a second. */
void query_retry_if_due(void);

/* For the child's side of fork(). */
void query_after_fork(void);

#endif

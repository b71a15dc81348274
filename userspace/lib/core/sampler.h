/* SPDX-License-Identifier: MIT */
/*
 * Decides which blocks of one stream of allocations, a thread's or an arena's, are sampled. Each
 * session has its own distance to go. The owner counts down from the nearest of them, the fake
 * top, and comes here only with the block that reaches it.
 */
#ifndef JFRPROF_LIB_SAMPLER_H
#define JFRPROF_LIB_SAMPLER_H

#include <stdint.h>

#include "uapi/jfrprof_emit.h"

/* The countdown never starts higher, so that a change of settings is noticed within this. */
#define SAMPLER_MAX_COUNTDOWN (1U << 20)

struct session_list {
	unsigned int count;
	struct jfrprof_alloc_sampler items[JFRPROF_MAX_SESSIONS];
};

/* Zeroed before its first use, which makes the first block reach the top. */
struct sampler {
	uint64_t countdown; /* the owner subtracts each block that is smaller than this */
	uint64_t armed_with;
	uint64_t epoch;
	uint64_t random_state;
	struct session_list sessions;
	uint64_t distances[JFRPROF_MAX_SESSIONS]; /* when the countdown was armed */
};

/* Counts a block, lists the sessions that sample it in @hits, and arms the countdown again. */
void sampler_count(struct sampler *sampler, uint64_t size, struct session_list *hits);

#endif

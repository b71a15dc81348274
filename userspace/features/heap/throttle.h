/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Holds allocation samples to a rate. Time is cut into windows of about 200 ms, each with a
 * budget. A window's samples wait in a reservoir of that size until it closes, so no byte is lost
 * and none moves to another window or, on average, to another thread or call site.
 * Owners are hashed to lanes, anew in each window, and the fullest lane makes the room: so a process
 * that allocates little keeps its samples beside one that allocates much.
 */
#ifndef JFRPROF_FEATURES_HEAP_THROTTLE_H
#define JFRPROF_FEATURES_HEAP_THROTTLE_H

#include "features/heap/reservoir.h"

#define THROTTLE_MAX_LANES 32

struct throttle {
	struct reservoir lanes[THROTTLE_MAX_LANES];
	size_t budget, nr_pending;
	uint64_t window_ns;
	uint64_t window_end_ns;
};

/* @spacing_ns is the inverse of the rate, and not 0. */
void throttle_init(struct throttle *throttle, uint64_t spacing_ns, uint64_t seed);
void throttle_free(struct throttle *throttle);

/* Returns a sample that will never be written, perhaps @sample, or NULL. Take the due first. */
struct heap_node *throttle_offer(struct throttle *throttle, struct heap_node *sample,
				 uint64_t weight, uint32_t owner, uint64_t now_ns);

/* The next sample to write, its key being its weight, or NULL. UINT64_MAX takes all that wait. */
struct heap_node *throttle_take_due(struct throttle *throttle, uint64_t now_ns);

#endif

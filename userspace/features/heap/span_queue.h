/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chooses which old objects are shown, as HotSpot's leak profiler does. A sample's span is the
 * stretch of allocation, in bytes, from its older neighbour up to and including itself. Evicting
 * the smallest span keeps the survivors evenly spread over the run.
 */
#ifndef JFRPROF_FEATURES_HEAP_SPAN_QUEUE_H
#define JFRPROF_FEATURES_HEAP_SPAN_QUEUE_H

#include "features/heap/min_heap.h"

/* Lives in the caller's object. A zeroed node is in no queue. */
struct span_node {
	struct heap_node by_span;
	struct span_node *older;
	struct span_node *younger;
};

struct span_queue {
	struct min_heap by_span;
	struct span_node *oldest;
	struct span_node *youngest;
	size_t capacity;
	/* Both may wrap around: only their difference is used. */
	uint64_t total;		 /* bytes ever offered */
	uint64_t total_in_queue; /* sum of the spans */
};

static inline bool span_is_queued(const struct span_node *node)
{
	return heap_node_is_linked(&node->by_span);
}

static inline uint64_t span_of(const struct span_node *node)
{
	return node->by_span.key;
}

void span_queue_init(struct span_queue *queue, size_t capacity);
void span_queue_free(struct span_queue *queue);

/* Returns the node that is left out: @node if refused, an evicted one, or NULL. */
struct span_node *span_queue_offer(struct span_queue *queue, struct span_node *node,
				   uint64_t bytes);

/* The sample was freed. Does nothing for one that is not queued. */
void span_queue_remove(struct span_queue *queue, struct span_node *node);

#endif

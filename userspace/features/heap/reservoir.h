/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A bounded set of weighted samples. Over capacity, the two lightest are merged: one of them,
 * chosen in proportion to its weight, stays with the weight of both. The total is therefore exact
 * and the expected weight of every sample, and so of every call site, is what it was offered with.
 */
#ifndef JFRPROF_FEATURES_HEAP_RESERVOIR_H
#define JFRPROF_FEATURES_HEAP_RESERVOIR_H

#include "features/heap/min_heap.h"

/* A sample is a heap node in the caller's object; its key is its weight. */
struct reservoir {
	struct min_heap by_weight;
	size_t capacity;
	uint64_t random_state;
};

struct reservoir_merge {
	struct heap_node *dropped; /* NULL if there was room; it keeps its last weight */
	struct heap_node *heir;	   /* which has gained that weight; NULL when out of memory */
};

/* @capacity is at least 1. */
void reservoir_init(struct reservoir *reservoir, size_t capacity, enum mem_category category,
		    uint64_t seed);
void reservoir_free(struct reservoir *reservoir);

struct reservoir_merge reservoir_add(struct reservoir *reservoir, struct heap_node *sample,
				     uint64_t weight);

/* Makes room ahead of need. There must be two samples. */
struct reservoir_merge reservoir_merge_lightest(struct reservoir *reservoir);

static inline void reservoir_remove(struct reservoir *reservoir, struct heap_node *sample)
{
	min_heap_remove(&reservoir->by_weight, sample);
}

static inline size_t reservoir_count(const struct reservoir *reservoir)
{
	return reservoir->by_weight.nodes.count;
}

/* In no particular order. */
static inline struct heap_node *reservoir_at(const struct reservoir *reservoir, size_t index)
{
	return reservoir->by_weight.nodes.items[index];
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A binary heap of nodes that live in the caller's objects. Equal keys come out oldest first. */
#ifndef JFRPROF_FEATURES_HEAP_MIN_HEAP_H
#define JFRPROF_FEATURES_HEAP_MIN_HEAP_H

#include "base/buffer.h"

/* A zeroed node is in no heap. */
struct heap_node {
	uint64_t key;
	uint64_t serial;
	size_t position; /* index + 1, or 0 */
};

struct min_heap {
	ARRAY(struct heap_node *) nodes;
	uint64_t next_serial;
	enum mem_category category;
};

static inline bool heap_node_is_linked(const struct heap_node *node)
{
	return node->position;
}

static inline struct heap_node *min_heap_top(const struct min_heap *heap)
{
	return heap->nodes.count ? heap->nodes.items[0] : NULL;
}

/* Returns 0 or -ENOMEM. It cannot fail right after a removal. */
int min_heap_push(struct min_heap *heap, struct heap_node *node, uint64_t key);
void min_heap_remove(struct min_heap *heap, struct heap_node *node);
void min_heap_raise_key(struct min_heap *heap, struct heap_node *node, uint64_t amount);
void min_heap_free(struct min_heap *heap);

#endif

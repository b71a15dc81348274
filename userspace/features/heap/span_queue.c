// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/span_queue.h"

#include "base/macros.h"

void span_queue_init(struct span_queue *queue, size_t capacity)
{
	*queue = (struct span_queue){ .by_span.category = MEM_LEAKS, .capacity = capacity };
}

void span_queue_free(struct span_queue *queue)
{
	min_heap_free(&queue->by_span);
}

static uint64_t candidate_span(const struct span_queue *queue)
{
	return queue->total - queue->total_in_queue;
}

static void link_youngest(struct span_queue *queue, struct span_node *node)
{
	node->older = queue->youngest;
	node->younger = NULL;
	if (node->older)
		node->older->younger = node;
	else
		queue->oldest = node;
	queue->youngest = node;
}

struct span_node *span_queue_offer(struct span_queue *queue, struct span_node *node, uint64_t bytes)
{
	struct span_node *evicted = NULL;

	queue->total += bytes;
	if (queue->by_span.nodes.count == queue->capacity) {
		struct heap_node *smallest = min_heap_top(&queue->by_span);

		if (!smallest || smallest->key > candidate_span(queue))
			return node;
		evicted = container_of(smallest, struct span_node, by_span);
		span_queue_remove(queue, evicted);
	}
	if (min_heap_push(&queue->by_span, &node->by_span, candidate_span(queue)))
		return node;
	link_youngest(queue, node);
	queue->total_in_queue = queue->total;
	return evicted;
}

void span_queue_remove(struct span_queue *queue, struct span_node *node)
{
	if (!span_is_queued(node))
		return;
	min_heap_remove(&queue->by_span, &node->by_span);
	if (node->older)
		node->older->younger = node->younger;
	else
		queue->oldest = node->younger;
	if (node->younger) {
		node->younger->older = node->older;
		min_heap_raise_key(&queue->by_span, &node->younger->by_span, span_of(node));
	} else {
		/* The next sample to be admitted picks the span up. */
		queue->youngest = node->older;
		queue->total_in_queue -= span_of(node);
	}
}

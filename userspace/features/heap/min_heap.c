// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/min_heap.h"

#include <errno.h>

static bool precedes(const struct heap_node *a, const struct heap_node *b)
{
	return a->key != b->key ? a->key < b->key : a->serial < b->serial;
}

static struct heap_node *node_at(const struct min_heap *heap, size_t position)
{
	return heap->nodes.items[position - 1];
}

static void place(struct min_heap *heap, struct heap_node *node, size_t position)
{
	heap->nodes.items[position - 1] = node;
	node->position = position;
}

/* Puts @node where it belongs, starting from the hole at @position. */
static void settle(struct min_heap *heap, struct heap_node *node, size_t position)
{
	size_t count = heap->nodes.count;

	for (; position > 1 && precedes(node, node_at(heap, position / 2)); position /= 2)
		place(heap, node_at(heap, position / 2), position);
	while (2 * position <= count) {
		size_t child = 2 * position;

		if (child < count && precedes(node_at(heap, child + 1), node_at(heap, child)))
			child++;
		if (!precedes(node_at(heap, child), node))
			break;
		place(heap, node_at(heap, child), position);
		position = child;
	}
	place(heap, node, position);
}

int min_heap_push(struct min_heap *heap, struct heap_node *node, uint64_t key)
{
	if (!array_push(&heap->nodes, heap->category))
		return -ENOMEM;
	node->key = key;
	node->serial = heap->next_serial++;
	settle(heap, node, heap->nodes.count);
	return 0;
}

void min_heap_remove(struct min_heap *heap, struct heap_node *node)
{
	struct heap_node *last = heap->nodes.items[--heap->nodes.count];

	if (last != node)
		settle(heap, last, node->position);
	node->position = 0;
}

void min_heap_raise_key(struct min_heap *heap, struct heap_node *node, uint64_t amount)
{
	node->key += amount;
	settle(heap, node, node->position);
}

void min_heap_free(struct min_heap *heap)
{
	array_free(&heap->nodes, heap->category);
}

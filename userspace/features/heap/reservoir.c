// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/reservoir.h"

#include "base/hash.h"

void reservoir_init(struct reservoir *reservoir, size_t capacity, enum mem_category category,
		    uint64_t seed)
{
	*reservoir = (struct reservoir){
		.by_weight.category = category,
		.capacity = capacity,
		.random_state = seed,
	};
}

void reservoir_free(struct reservoir *reservoir)
{
	min_heap_free(&reservoir->by_weight);
}

struct reservoir_merge reservoir_merge_lightest(struct reservoir *reservoir)
{
	struct min_heap *heap = &reservoir->by_weight;
	struct heap_node *first = min_heap_top(heap), *second;

	min_heap_remove(heap, first);
	second = min_heap_top(heap);
	if (hash_random_below(&reservoir->random_state, first->key + second->key) >= first->key) {
		min_heap_raise_key(heap, second, first->key);
		return (struct reservoir_merge){ .dropped = first, .heir = second };
	}
	min_heap_remove(heap, second);
	min_heap_push(heap, first, first->key + second->key);
	return (struct reservoir_merge){ .dropped = second, .heir = first };
}

struct reservoir_merge reservoir_add(struct reservoir *reservoir, struct heap_node *sample,
				     uint64_t weight)
{
	if (min_heap_push(&reservoir->by_weight, sample, weight)) {
		sample->key = weight;
		return (struct reservoir_merge){ .dropped = sample };
	}
	if (reservoir_count(reservoir) <= reservoir->capacity)
		return (struct reservoir_merge){ 0 };
	return reservoir_merge_lightest(reservoir);
}

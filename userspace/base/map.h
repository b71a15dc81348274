/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A hash map from any 64-bit key to a number or a pointer, with open addressing. It allocates
 * nothing until the first insertion, and is not thread-safe. Inserting or removing moves the
 * slots, so do neither while holding a slot or inside map_for_each(); see map_remove_if().
 */
#ifndef JFRPROF_BASE_MAP_H
#define JFRPROF_BASE_MAP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/memory.h"

struct map_slot {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct map {
	/* Key 0 marks a free slot, so the entry for key 0 has an extra slot at the end. */
	struct map_slot *slots;
	size_t capacity;
	size_t count;
	uint64_t seed; /* 0, which makes the order repeatable, until keys crowd together */
	bool has_zero;
	enum mem_category category;
};

#define MAP_INIT(mem_category) ((struct map){ .category = (mem_category) })

/* Where the search for @key starts. */
static inline size_t map_home(const struct map *map, uint64_t key)
{
	return hash_u64(key ^ map->seed) & (map->capacity - 1);
}

static inline struct map_slot *map_find(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;

	if (!key)
		return map->has_zero ? &map->slots[map->capacity] : NULL;
	if (!map->count)
		return NULL;
	for (size_t i = map_home(map, key);; i = (i + 1) & mask) {
		if (map->slots[i].key == key)
			return &map->slots[i];
		if (!map->slots[i].key)
			return NULL;
	}
}

/* The pointer stored under @key, or NULL. */
static inline void *map_get(const struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key);

	return slot ? slot->pointer : NULL;
}

/* The slot for @key, added with value 0 if there was none. NULL when out of memory. */
struct map_slot *map_insert(struct map *map, uint64_t key);

/* Stores @pointer under @key, replacing what was there. Returns 0 or -ENOMEM. */
int map_put(struct map *map, uint64_t key, void *pointer);

/* Returns whether @key was there. */
bool map_remove(struct map *map, uint64_t key);

/* Calls @should_remove once for each entry. It may free what the slot points to. */
void map_remove_if(struct map *map, bool (*should_remove)(struct map_slot *slot, void *context),
		   void *context);

/* The entry after @slot, in no particular order; the first for NULL, and NULL after the last. */
struct map_slot *map_next(const struct map *map, const struct map_slot *slot);

#define map_for_each(slot, map) \
	for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))

/* Leaves an empty, usable map. */
void map_free(struct map *map);

#endif

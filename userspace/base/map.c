// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/map.h"

#include <errno.h>

#define MIN_CAPACITY 8
/* Chance hardly ever fills this many slots in a row; keys that were chosen to collide do. */
#define MAX_RUN 512
#define RUN_STEP 16

static struct map_slot *free_slot_for(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t i = map_home(map, key);

	while (map->slots[i].key)
		i = (i + 1) & mask;
	return &map->slots[i];
}

static int rebuild(struct map *map, size_t capacity, uint64_t seed)
{
	struct map rebuilt = *map;

	rebuilt.capacity = capacity;
	rebuilt.seed = seed;
	rebuilt.slots = mem_calloc(map->category, capacity + 1, sizeof(*rebuilt.slots));
	if (!rebuilt.slots)
		return -ENOMEM;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].key)
			*free_slot_for(&rebuilt, map->slots[i].key) = map->slots[i];
	if (map->has_zero)
		rebuilt.slots[capacity] = map->slots[map->capacity];
	mem_free(map->category, map->slots);
	*map = rebuilt;
	return 0;
}

/* How many slots in a row would be full with @key added. A search may have to pass them all. */
static size_t run_with(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t first = map_home(map, key), last = free_slot_for(map, key) - map->slots;

	while (map->slots[(first - 1) & mask].key)
		first--;
	while (map->slots[(last + 1) & mask].key)
		last++;
	return ((last - first) & mask) + 1;
}

/* A long run has many slots on one side of any of its own, and a look at a few rules that out. */
static bool may_be_in_long_run(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1, home = map_home(map, key);
	size_t before = RUN_STEP, after = RUN_STEP;

	while (before < MAX_RUN / 2 && map->slots[(home - before) & mask].key)
		before += RUN_STEP;
	while (after < MAX_RUN / 2 && map->slots[(home + after) & mask].key)
		after += RUN_STEP;
	return before >= MAX_RUN / 2 || after >= MAX_RUN / 2;
}

static int make_room(struct map *map, uint64_t key)
{
	if (map->count >= map->capacity / 4 * 3 &&
	    rebuild(map, map->capacity ? 2 * map->capacity : MIN_CAPACITY, map->seed))
		return -ENOMEM;
	if (map->count >= MAX_RUN && !map->seed && may_be_in_long_run(map, key) &&
	    run_with(map, key) > MAX_RUN)
		return rebuild(map, map->capacity, hash_secret());
	return 0;
}

struct map_slot *map_insert(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key);

	if (slot)
		return slot;
	if (make_room(map, key))
		return NULL;
	slot = key ? free_slot_for(map, key) : &map->slots[map->capacity];
	*slot = (struct map_slot){ .key = key };
	map->has_zero |= !key;
	map->count++;
	return slot;
}

int map_put(struct map *map, uint64_t key, void *pointer)
{
	struct map_slot *slot = map_insert(map, key);

	if (!slot)
		return -ENOMEM;
	slot->pointer = pointer;
	return 0;
}

/* Moves later entries of the same run back into the hole, so that no tombstones build up. */
static void remove_slot(struct map *map, struct map_slot *slot)
{
	size_t mask = map->capacity - 1;
	size_t hole = slot - map->slots;

	map->count--;
	if (!slot->key) {
		map->has_zero = false;
		return;
	}
	for (size_t i = (hole + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
		size_t from_home = (i - map_home(map, map->slots[i].key)) & mask;

		if (from_home >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].key = 0;
}

bool map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key);

	if (slot)
		remove_slot(map, slot);
	return slot;
}

void map_remove_if(struct map *map, bool (*should_remove)(struct map_slot *slot, void *context),
		   void *context)
{
	size_t start = 0;

	if (!map->count)
		return;
	if (map->has_zero && should_remove(&map->slots[map->capacity], context))
		remove_slot(map, &map->slots[map->capacity]);

	/* No run crosses a free slot, so starting at one never brings an entry round twice. */
	while (map->slots[start].key)
		start++;
	for (size_t step = 1; step < map->capacity; step++) {
		struct map_slot *slot = &map->slots[(start + step) & (map->capacity - 1)];

		while (slot->key && should_remove(slot, context))
			remove_slot(map, slot);
	}
}

struct map_slot *map_next(const struct map *map, const struct map_slot *slot)
{
	size_t i = slot ? slot - map->slots + 1 : 0;

	for (; i < map->capacity; i++)
		if (map->slots[i].key)
			return &map->slots[i];
	return i == map->capacity && map->has_zero ? &map->slots[i] : NULL;
}

void map_free(struct map *map)
{
	mem_free(map->category, map->slots);
	*map = MAP_INIT(map->category);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/intern.h"

#define KEY_ALIGNMENT 8

/* Slow, but nobody outside the process can choose keys that collide in it. */
static uint64_t secret_hash(const uint8_t *key, size_t size)
{
	uint64_t hash = hash_combine(hash_secret(), size);

	for (size_t i = 0; i < size; i++)
		hash = hash_combine(hash, key[i]);
	return hash;
}

/*
 * A key whose hash is taken goes by its secret hash, or the first free one after that. If @key is
 * absent, @hash is left at the one that it should take.
 */
static uint32_t lookup(const struct intern *intern, const void *key, size_t size, uint64_t *hash)
{
	const struct map_slot *slot;

	*hash = hash_bytes(key, size);
	for (bool first = true; (slot = map_find(&intern->ids_by_hash, *hash)); first = false) {
		if (intern_key_size(intern, slot->value) == size &&
		    (!size || !memcmp(intern_key(intern, slot->value), key, size)))
			return slot->value;
		*hash = first ? secret_hash(key, size) : *hash + 1;
	}
	return 0;
}

uint32_t intern_find(const struct intern *intern, const void *key, size_t size)
{
	uint64_t hash;

	return lookup(intern, key, size, &hash);
}

static uint32_t append(struct intern *intern, const void *key, size_t size, uint64_t hash)
{
	size_t padded = (size / KEY_ALIGNMENT + 1) * KEY_ALIGNMENT;
	struct map_slot *slot;
	uint8_t *copy;

	if (padded > UINT32_MAX - intern->keys.size ||
	    array_reserve(&intern->entries, intern->entries.count + 1, intern->keys.category))
		return 0;
	copy = buffer_reserve(&intern->keys, padded);
	slot = copy ? map_insert(&intern->ids_by_hash, hash) : NULL;
	if (!slot)
		return 0;
	if (size)
		memcpy(copy, key, size);
	copy[size] = '\0';
	intern->entries.items[intern->entries.count++] =
		(struct intern_entry){ .offset = intern->keys.size, .size = size };
	intern->keys.size += padded;
	slot->value = intern->entries.count;
	return slot->value;
}

uint32_t intern_add(struct intern *intern, const void *key, size_t size, bool *is_new)
{
	uint64_t hash;
	uint32_t known = lookup(intern, key, size, &hash);
	uint32_t id = known ? known : append(intern, key, size, hash);

	if (is_new)
		*is_new = id != known;
	return id;
}

void intern_free(struct intern *intern)
{
	map_free(&intern->ids_by_hash);
	array_free(&intern->entries, intern->keys.category);
	buffer_free(&intern->keys);
}

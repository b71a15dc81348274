/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives each distinct run of bytes (a string, a stack, a struct without padding) a small id:
 * 1, 2, 3... in order of first sight, so that plain arrays can hold what belongs to each.
 * Entries go only all at once. It allocates nothing until first used, and is not thread-safe.
 */
#ifndef JFRPROF_BASE_INTERN_H
#define JFRPROF_BASE_INTERN_H

#include "base/buffer.h"
#include "base/map.h"

struct intern_entry {
	uint32_t offset; /* in @keys, which therefore holds 4 GiB at most */
	uint32_t size;
};

struct intern {
	struct map ids_by_hash;
	struct buffer keys;
	ARRAY(struct intern_entry) entries;
};

#define INTERN_INIT(category) \
	((struct intern){ .ids_by_hash = MAP_INIT(category), .keys = BUFFER_INIT(category) })

/* The id of @key, or 0 if it has none. */
uint32_t intern_find(const struct intern *intern, const void *key, size_t size);

/* The id of @key, which is copied if new; 0 when out of memory. @is_new may be NULL. */
uint32_t intern_add(struct intern *intern, const void *key, size_t size, bool *is_new);

/* The copy: aligned to 8 bytes, followed by a NUL, and valid until the next intern_add(). */
static inline const void *intern_key(const struct intern *intern, uint32_t id)
{
	return intern->keys.data + intern->entries.items[id - 1].offset;
}

static inline size_t intern_key_size(const struct intern *intern, uint32_t id)
{
	return intern->entries.items[id - 1].size;
}

static inline uint32_t intern_count(const struct intern *intern)
{
	return intern->entries.count;
}

/* Leaves an empty, usable table whose ids start at 1 again. */
void intern_free(struct intern *intern);

#endif

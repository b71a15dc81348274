/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stable radix sort. On a file's functions it takes a tenth of qsort()'s instructions. */
#ifndef JFRPROF_BASE_SORT_H
#define JFRPROF_BASE_SORT_H

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* Each caller gets a copy, in which the items' size is a constant and the key is no call. */
#define SORT_INLINE static inline __attribute__((always_inline))
#define SORT_DIGIT_BITS 11

typedef uint64_t sort_key_fn(const void *item);

/* Copies @bytes of items in the order of one digit of their keys. */
SORT_INLINE void sort_by_digit(char *to, const char *from, size_t bytes, size_t size,
			       sort_key_fn *key, unsigned int shift, uint32_t mask)
{
	uint32_t places[1 << SORT_DIGIT_BITS], before = 0;

	memset(places, 0, (mask + 1) * sizeof(*places));
	for (const char *item = from; item < from + bytes; item += size)
		places[key(item) >> shift & mask]++;
	for (uint32_t digit = 0; digit <= mask; digit++) {
		uint32_t count = places[digit];

		places[digit] = before;
		before += count;
	}
	for (const char *item = from; item < from + bytes; item += size)
		memcpy(to + places[key(item) >> shift & mask]++ * size, item, size);
}

/* Sorts by rising key. Returns 0, or -ENOMEM if there is no room for a copy of the items. */
SORT_INLINE int sort_by_key(void *items, uint32_t count, size_t size, sort_key_fn *key,
			    enum mem_category category)
{
	char *from = items, *to, *spare;
	unsigned int shift, width, passes;
	size_t bytes = count * size;
	uint64_t differing = 0;

	for (size_t at = size; at < bytes; at += size)
		differing |= key(from + at) ^ key(from);
	if (!differing)
		return 0;
	to = spare = mem_alloc(category, bytes);
	if (!spare)
		return -ENOMEM;
	shift = __builtin_ctzll(differing);
	width = 64 - __builtin_clzll(differing) - shift;
	passes = (width + SORT_DIGIT_BITS - 1) / SORT_DIGIT_BITS;
	width = (width + passes - 1) / passes;
	for (; passes--; shift += width) {
		sort_by_digit(to, from, bytes, size, key, shift, (1U << width) - 1);
		from = to;
		to = to == spare ? items : spare;
	}
	if (from == spare)
		memcpy(items, spare, bytes);
	mem_free(category, spare);
	return 0;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A growable run of bytes, and a growable array of any type. Neither is thread-safe. */
#ifndef JFRPROF_BASE_BUFFER_H
#define JFRPROF_BASE_BUFFER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	enum mem_category category;
	/* Set by any failed growth, so that a run of appends can be checked once at its end. */
	bool failed;
};

#define BUFFER_INIT(mem_category) ((struct buffer){ .category = (mem_category) })

uint8_t *buffer_grow(struct buffer *buffer, size_t extra);

/* Room for @extra bytes at the end, or NULL. The caller adds what it wrote to @buffer->size. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (extra < buffer->capacity - buffer->size)
		return buffer->data + buffer->size;
	return buffer_grow(buffer, extra);
}

/* Both return 0 or -ENOMEM. buffer_printf() leaves a NUL behind the text, outside the size. */
int buffer_append(struct buffer *buffer, const void *data, size_t size);
int buffer_printf(struct buffer *buffer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Both leave an empty, usable buffer. buffer_clear() keeps the memory. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/*
 * A zeroed ARRAY(type) is empty. Growing it moves the items.
 *
 *	ARRAY(struct row) rows = { 0 };
 *	struct row *row = array_push(&rows, MEM_REPORT);	// zeroed; NULL when out of memory
 *	array_free(&rows, MEM_REPORT);
 */
#define ARRAY(type)              \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for @total items in all. Returns 0 or -ENOMEM. */
#define array_reserve(array, total, category)                                                    \
	((total) <= (array)->capacity ? 0 :                                                      \
					array_grow(&(array)->items, &(array)->capacity, (total), \
						   sizeof(*(array)->items), (category)))

#define array_push(array, category)                                                               \
	((__typeof__((array)->items))(array_reserve(array, (array)->count + 1, category) ?        \
					      NULL :                                              \
					      __builtin_memset(&(array)->items[(array)->count++], \
							       0, sizeof(*(array)->items))))

#define array_free(array, category)                     \
	do {                                            \
		mem_free(category, (array)->items);     \
		(array)->items = NULL;                  \
		(array)->count = (array)->capacity = 0; \
	} while (0)

/* For the macros above. @items_address points to the array's pointer. */
int array_grow(void *items_address, size_t *capacity, size_t total, size_t item_size,
	       enum mem_category category);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

#define MIN_BYTES 64

int array_grow(void *items_address, size_t *capacity, size_t total, size_t item_size,
	       enum mem_category category)
{
	size_t grown = MAX(MAX(total, *capacity + *capacity / 2), MIN_BYTES / item_size);
	size_t bytes;
	void *items;

	if (__builtin_mul_overflow(grown, item_size, &bytes) || bytes > PTRDIFF_MAX)
		return -ENOMEM;
	memcpy(&items, items_address, sizeof(items));
	items = mem_realloc(category, items, bytes);
	if (!items)
		return -ENOMEM;
	memcpy(items_address, &items, sizeof(items));
	*capacity = grown;
	return 0;
}

uint8_t *buffer_grow(struct buffer *buffer, size_t extra)
{
	if (extra >= PTRDIFF_MAX - buffer->size ||
	    array_grow(&buffer->data, &buffer->capacity, buffer->size + extra + 1, 1,
		       buffer->category)) {
		buffer->failed = true;
		return NULL;
	}
	return buffer->data + buffer->size;
}

int buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	uint8_t *end = buffer_reserve(buffer, size);

	if (!end)
		return -ENOMEM;
	if (size)
		memcpy(end, data, size);
	buffer->size += size;
	return 0;
}

int buffer_printf(struct buffer *buffer, const char *format, ...)
{
	int length = 0;

	/* The first pass usually fits; if not, it has measured the text for the second. */
	for (;;) {
		char *end = (char *)buffer_reserve(buffer, length);
		size_t room = buffer->capacity - buffer->size;
		va_list arguments;

		if (!end)
			return -ENOMEM;
		va_start(arguments, format);
		length = vsnprintf(end, room, format, arguments);
		va_end(arguments);
		if (length < 0) {
			buffer->failed = true;
			return -ENOMEM;
		}
		if ((size_t)length < room) {
			buffer->size += length;
			return 0;
		}
	}
}

void buffer_clear(struct buffer *buffer)
{
	buffer->size = 0;
	buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
	mem_free(buffer->category, buffer->data);
	*buffer = BUFFER_INIT(buffer->category);
}

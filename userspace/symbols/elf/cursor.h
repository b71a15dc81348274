/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads little-endian fields from untrusted bytes. Past the end it fails, and yields zeros. */
#ifndef JFRPROF_SYMBOLS_ELF_CURSOR_H
#define JFRPROF_SYMBOLS_ELF_CURSOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
	if (size > cursor_left(cursor))
		cursor_fail(cursor);
	else if (size)
		cursor->at += size;
}

static inline struct cursor cursor_over(const uint8_t *data, size_t size, uint64_t offset)
{
	struct cursor cursor = { .at = data, .end = size ? data + size : data };

	cursor_skip(&cursor, offset);
	return cursor;
}

/* Splits off the next @size bytes. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	cursor_skip(cursor, size);
	return (struct cursor){ cursor->failed ? cursor->at : start, cursor->at, cursor->failed };
}

/* @size is 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (size > cursor_left(cursor)) {
		cursor_fail(cursor);
		return 0;
	}
	memcpy(&value, cursor->at, size);
	cursor->at += size;
	return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	unsigned int unused = 64 - 8 * size;

	return (int64_t)(cursor_unsigned(cursor, size) << unused) >> unused;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 1);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= ~0ULL << (shift + 7);
		return value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	if (cursor_left(cursor) && *cursor->at < 0x80)
		return *cursor->at++;
	return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb(cursor, true);
}

/* Consumes the next byte only if it is @byte. */
static inline bool cursor_accept(struct cursor *cursor, uint8_t byte)
{
	if (!cursor_left(cursor) || *cursor->at != byte)
		return false;
	cursor->at++;
	return true;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads JFR's integers from untrusted bytes. encode.h writes them. */
#ifndef JFR_CURSOR_H
#define JFR_CURSOR_H

#include <stdbool.h>
#include <stdint.h>

/* Reading past @end gives zeros and sets @failed, so a run of reads is checked once. */
struct jfr_cursor {
	const uint8_t *at, *end;
	bool failed;
	bool too_deep; /* it failed because what it reads nests too deeply */
};

static inline uint8_t jfr_cursor_byte(struct jfr_cursor *cursor)
{
	if (cursor->at < cursor->end)
		return *cursor->at++;
	cursor->failed = true;
	return 0;
}

/* LEB128, except that the ninth byte is the last and holds eight bits. */
static inline uint64_t jfr_cursor_number(struct jfr_cursor *cursor)
{
	uint64_t number = 0;

	for (unsigned int shift = 0; shift < 56; shift += 7) {
		uint8_t byte = jfr_cursor_byte(cursor);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	return number | (uint64_t)jfr_cursor_byte(cursor) << 56;
}

/* The length of a list whose items take a byte or more each. */
static inline uint64_t jfr_cursor_count(struct jfr_cursor *cursor)
{
	uint64_t count = jfr_cursor_number(cursor);

	if (count <= (uint64_t)(cursor->end - cursor->at))
		return count;
	cursor->failed = true;
	return 0;
}

static inline uint64_t jfr_cursor_big_endian(struct jfr_cursor *cursor, unsigned int bytes)
{
	uint64_t number = 0;

	while (bytes--)
		number = number << 8 | jfr_cursor_byte(cursor);
	return number;
}

#endif

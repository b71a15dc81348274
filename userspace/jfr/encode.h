/* SPDX-License-Identifier: GPL-2.0-or-later */
/* JFR's encodings. Each function writes at @out, which has room, and returns the new end. */
#ifndef JFR_ENCODE_H
#define JFR_ENCODE_H

#include <stddef.h>
#include <stdint.h>

#define JFR_VARINT_MAX ((size_t)9)
/* Text that is longer once escaped is cut. */
#define JFR_TEXT_MAX 4096

/* A string's first byte. */
enum jfr_string_encoding {
	JFR_STRING_NULL,
	JFR_STRING_EMPTY,
	JFR_STRING_FROM_POOL,
	JFR_STRING_UTF8,
	JFR_STRING_UTF16,
	JFR_STRING_LATIN1,
};

/* LEB128, except that a ninth byte holds eight bits. */
static inline uint8_t *jfr_put_varint(uint8_t *out, uint64_t value)
{
#pragma GCC unroll 8
	for (int i = 0; i < 8; i++) {
		if (value < 0x80)
			break;
		*out++ = value | 0x80;
		value >>= 7;
	}
	*out++ = value;
	return out;
}

/* The same in exactly @width bytes, for a value that is filled in afterwards. */
static inline uint8_t *jfr_put_padded(uint8_t *out, uint64_t value, int width)
{
	for (; width > 1; width--, value >>= 7)
		*out++ = value | 0x80;
	*out++ = value;
	return out;
}

/* The most that jfr_put_text() writes for @text. */
size_t jfr_text_bound(const char *text);

/* Any bytes, or NULL, as a JFR string, escaped. */
uint8_t *jfr_put_text(uint8_t *out, const char *text);

#endif

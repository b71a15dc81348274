// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/encode.h"

#include <stdio.h>
#include <string.h>

#define LENGTH_WIDTH 3
#define ESCAPE_GROWTH 4 /* one byte becomes \xNN */

size_t jfr_text_bound(const char *text)
{
	/* One more for the NUL that sprintf() leaves behind an escape. */
	return 1 + LENGTH_WIDTH + 1 + (text ? ESCAPE_GROWTH * strnlen(text, JFR_TEXT_MAX) : 0);
}

/* The length of the well-formed multi-byte character at @in, or 0. */
static size_t decode_utf8(const uint8_t *in, size_t size, uint32_t *character)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t length = in[0] >= 0xf0 ? 4 : in[0] >= 0xe0 ? 3 : 2;
	uint32_t value = in[0] & (0x7f >> length);

	if (in[0] < 0xc0 || in[0] > 0xf4 || length > size)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((in[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (in[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

static uint8_t *put_escaped(uint8_t *out, const uint8_t *in, const uint8_t *end)
{
	while (in < end) {
		uint32_t character;
		size_t length;

		if (*in >= ' ' && *in < 0x7f) {
			*out++ = *in++;
			continue;
		}
		length = decode_utf8(in, end - in, &character);
		if (!length) {
			out += sprintf((char *)out, "\\x%02x", *in++);
			continue;
		}
		/* The JDK writes each UTF-16 unit as an XML entity, and surrogates are not allowed. */
		if (character < 0xa0 || character >= 0xfffe)
			out += sprintf((char *)out, "\\u{%x}", character);
		else
			out = mempcpy(out, in, length);
		in += length;
	}
	return out;
}

uint8_t *jfr_put_text(uint8_t *out, const char *text)
{
	const uint8_t *in = (const uint8_t *)text;
	uint8_t *body = out + 2;
	size_t length;

	*out++ = text ? JFR_STRING_UTF8 : JFR_STRING_NULL;
	if (!text)
		return out;
	length = put_escaped(body, in, in + strnlen(text, JFR_TEXT_MAX)) - body;
	if (length < 0x80) {
		*out = length;
		return body + length;
	}
	memmove(out + LENGTH_WIDTH, body, length);
	return jfr_put_padded(out, length, LENGTH_WIDTH) + length;
}

char *jfr_escape_text(const char *text, char escaped[JFR_ESCAPED_SIZE])
{
	const uint8_t *in = (const uint8_t *)text;

	*put_escaped((uint8_t *)escaped, in, in + strnlen(text, JFR_TEXT_MAX)) = '\0';
	return escaped;
}

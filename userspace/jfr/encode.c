// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/encode.h"

#include <string.h>

#include "base/escape.h"
#include "base/macros.h"

#define LENGTH_WIDTH 3

size_t jfr_text_bound(const char *text)
{
	return 1 + LENGTH_WIDTH + (text ? MIN(ESCAPED_SIZE(strlen(text)), JFR_TEXT_MAX + 1) : 0);
}

uint8_t *jfr_put_text(uint8_t *out, const char *text)
{
	uint8_t *body = out + 2;
	size_t length;

	*out++ = text ? JFR_STRING_UTF8 : JFR_STRING_NULL;
	if (!text)
		return out;
	length = escape_text((char *)body, JFR_TEXT_MAX + 1, text, KEEP_16_BITS);
	if (length < 0x80) {
		*out = length;
		return body + length;
	}
	memmove(out + LENGTH_WIDTH, body, length);
	return jfr_put_padded(out, length, LENGTH_WIDTH) + length;
}

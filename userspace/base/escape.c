// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/escape.h"

#include <stdbool.h>
#include <string.h>

size_t utf8_decode(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *in = (const uint8_t *)text;
	size_t length = 1 + (*in >= 0xc0) + (*in >= 0xe0) + (*in >= 0xf0);

	*code = *in;
	if (length == 1 || *in >= 0xf8)
		return *in < 0x80;
	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((in[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (in[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* Controls, line separators, and the marks that reorder the text around them. */
static bool steers_display(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code <= 0x9f) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

#define MAX_SPELLING sizeof("\\u{ffffffff}")

/* Spells the character at *@text, and moves past it. Returns the length of the spelling. */
static size_t spell(const char **text, enum escape_range range, char spelling[MAX_SPELLING])
{
	const char *start = *text;
	uint32_t code;
	size_t length = utf8_decode(start, &code);

	*text += length ?: 1;
	if (length && !steers_display(code) && (range == KEEP_ALL_PLANES || code < 0xfffe)) {
		memcpy(spelling, start, length);
		return length;
	}
	return length > 1 ? sprintf(spelling, "\\u{%x}", code) :
			    sprintf(spelling, "\\x%02x", (uint8_t)*start);
}

size_t escape_text(char *out, size_t size, const char *text, enum escape_range range)
{
	size_t used = 0;

	while (*text && used + 1 < size) {
		char spelling[MAX_SPELLING];
		size_t length;

		if (*text >= ' ' && *text <= '~') {
			out[used++] = *text++;
			continue;
		}
		length = spell(&text, range, spelling);
		if (used + length >= size)
			break;
		memcpy(out + used, spelling, length);
		used += length;
	}
	out[used] = '\0';
	return used;
}

void escape_json(const char *text, FILE *out)
{
	putc_unlocked('"', out);
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			fprintf(out, "\\%c", *text);
		else if ((uint8_t)*text < ' ' || strchr("<>&", *text))
			fprintf(out, "\\u%04x", *text);
		else
			putc_unlocked(*text, out);
	}
	putc_unlocked('"', out);
}

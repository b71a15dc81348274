// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/python/code_object.h"

#include <string.h>

#define LAST_CHARACTER 0x10ffff

/* An entry starts with a byte that has its top bit, a form, and the number of its instructions. */
#define ENTRY_START 0x80
enum entry_form {
	FORM_ONE_LINE = 10, /* and the next two, for a step of one or two lines */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
};

static char *put_character(char *text, uint32_t character)
{
	unsigned int more = (character > 0x7f) + (character > 0x7ff) + (character > 0xffff);

	*text++ = (more ? 0xff80 >> more : 0) | character >> 6 * more;
	while (more--)
		*text++ = 0x80 | (character >> 6 * more & 0x3f);
	return text;
}

bool python_string_decode(const uint8_t *characters, size_t size, unsigned int width, char *text)
{
	if (!size || (width != 1 && width != 2 && width != 4) || size % width)
		return false;
	for (size_t at = 0; at < size; at += width) {
		uint32_t character = 0;

		memcpy(&character, characters + at, width);
		if (!character || character > LAST_CHARACTER)
			return false;
		text = put_character(text, character);
	}
	*text = '\0';
	return true;
}

static uint32_t line_step(const uint8_t *next, const uint8_t *end)
{
	uint32_t value = 0;

	for (unsigned int shift = 0; next < end && shift < 32; shift += 6) {
		value |= (uint32_t)(*next & 0x3f) << shift;
		if (!(*next++ & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

uint32_t python_line_of(const uint8_t *table, size_t size, uint32_t first_line,
			uint32_t instruction)
{
	uint32_t line = first_line, passed = 0;

	for (const uint8_t *next = table, *end = table + size; next < end; next++) {
		unsigned int form = *next >> 3 & 15;

		if (!(*next & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += line_step(next + 1, end);
		else if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
			line += form - FORM_ONE_LINE;
		passed += (*next & 7) + 1;
		if (instruction < passed)
			return form == FORM_NO_LINE || line > INT32_MAX ? 0 : line;
	}
	return 0;
}

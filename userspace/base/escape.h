/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes any bytes, such as a name that a target chose, safe to show. */
#ifndef JFRPROF_BASE_ESCAPE_H
#define JFRPROF_BASE_ESCAPE_H

#include <stdint.h>
#include <stdio.h>

/* Room for @length bytes once escaped, with the NUL: one byte becomes \xNN at worst. */
#define ESCAPED_SIZE(length) (4 * (length) + 1)

enum escape_range {
	KEEP_ALL_PLANES,
	/* "jfr print --xml" writes each UTF-16 unit as an entity, and XML allows no surrogates. */
	KEEP_16_BITS,
};

/*
 * Copies @text to @out as valid UTF-8 that cannot steer a terminal or break a line: a stray byte or
 * an ASCII control becomes \x1b, and any other such character \u{202e}. Stops at the last whole
 * character that fits in @size bytes with the NUL. Returns the length.
 */
size_t escape_text(char *out, size_t size, const char *text, enum escape_range range);

/* Writes valid UTF-8 as a JSON string, which is also safe inside HTML's <script>. */
void escape_json(const char *text, FILE *out);

/* The length of the well-formed UTF-8 character at @text, whose number goes to @code; or 0. */
size_t utf8_decode(const char *text, uint32_t *code);

#endif

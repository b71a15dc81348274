/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Values with units, as people type them on a command line or in a settings file.
 *
 * A value is read exactly or refused. Letter case and blanks around the number and the unit do not
 * matter, and a decimal fraction is taken if it comes to a whole number of nanoseconds or bytes.
 * Each parser returns 0, or -EINVAL with the result untouched and a sentence in @error that
 * quotes the value and says what would be valid. The caller adds where the value came from.
 */
#ifndef JFR_VALUE_H
#define JFR_VALUE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define JFR_FOREVER ((uint64_t)INT64_MAX)
#define JFR_VALUE_TEXT_SIZE 32

/* How often something happens. */
struct jfr_pace {
	enum jfr_pace_kind {
		JFR_PACE_OFF,	 /* "off" */
		JFR_PACE_PERIOD, /* "10 ms": once in @ns, which may be 0 */
		JFR_PACE_RATE,	 /* "500/s": @count times in @ns; @count may be 0 */
		JFR_PACE_BEGIN_CHUNK,
		JFR_PACE_END_CHUNK,
		JFR_PACE_EVERY_CHUNK,
	} kind;
	uint64_t count;
	uint64_t ns;
};

/* "20ms", "1.5 s", "1h". Units: ns us ms s m h d, or spelt out. Only 0 needs none. */
int jfr_parse_duration(const char *text, uint64_t *ns, struct error *error);
/* "4096", "512k", "250 MB", "1GiB". All multiples are powers of 1024, as in the JDK. */
int jfr_parse_size(const char *text, uint64_t *bytes, struct error *error);
/* A whole number from @min to @max. */
int jfr_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count,
		    struct error *error);
/* "1%", "0.25 %": above 0 and at most 100. The result for "1%" is 0.01. */
int jfr_parse_percentage(const char *text, double *fraction, struct error *error);
int jfr_parse_bool(const char *text, bool *value, struct error *error);
/* "off", a period or a rate. */
int jfr_parse_pace(const char *text, struct jfr_pace *pace, struct error *error);

/* Whether @text is @word, in any letter case and with any blanks around it. */
bool jfr_is_word(const char *text, const char *word);

/* Exact text that the parsers read back: "10 ms", "512 KiB", "500/s". Each returns @text. */
char *jfr_format_duration(uint64_t ns, char text[JFR_VALUE_TEXT_SIZE]);
char *jfr_format_size(uint64_t bytes, char text[JFR_VALUE_TEXT_SIZE]);
char *jfr_format_pace(const struct jfr_pace *pace, char text[JFR_VALUE_TEXT_SIZE]);

/* A rate as a number in each second, 1 at least; 0 for any other pace. */
uint32_t jfr_pace_per_second(const struct jfr_pace *pace);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/settings/value.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/settings/spelling.h"

#define BLANKS " \t\r\n"
#define MAX_DECIMALS 18
#define PERCENT_SCALE 1000000000ULL /* percentages are read in billionths */
#define TIME_UNITS "ns, us, ms, s, m, h or d"

struct unit {
	uint64_t scale;
	const char *names[7]; /* the first is the one that we print */
};

/* Each list is in rising order and ends with a scale of 0. */
static const struct unit time_units[] = {
	{ 1, { "ns", "nsec", "nanosecond", "nanoseconds" } },
	{ NSEC_PER_USEC, { "us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds" } },
	{ NSEC_PER_MSEC, { "ms", "msec", "millisecond", "milliseconds" } },
	{ NSEC_PER_SEC, { "s", "sec", "secs", "second", "seconds" } },
	{ 60 * NSEC_PER_SEC, { "m", "min", "mins", "minute", "minutes" } },
	{ 3600 * NSEC_PER_SEC, { "h", "hr", "hour", "hours" } },
	{ 86400 * NSEC_PER_SEC, { "d", "day", "days" } },
	{ 0 },
};

static const struct unit size_units[] = {
	{ 1, { "B", "", "byte", "bytes" } },  { 1ULL << 10, { "KiB", "k", "kB" } },
	{ 1ULL << 20, { "MiB", "M", "MB" } }, { 1ULL << 30, { "GiB", "G", "GB" } },
	{ 1ULL << 40, { "TiB", "T", "TB" } }, { 0 },
};

static const struct unit no_units[] = { { 1, { "" } }, { 0 } };
static const struct unit percent_units[] = { { PERCENT_SCALE, { "%" } }, { 0 } };

enum fault {
	FINE,
	NO_NUMBER,
	NEGATIVE,
	NO_UNIT,
	BAD_UNIT,
	TOO_LARGE,
	INEXACT,
};

static const char *const fault_texts[] = {
	[NO_NUMBER] = "does not begin with a number",
	[NEGATIVE] = "is negative",
	[NO_UNIT] = "has no unit",
	[BAD_UNIT] = "has an unknown unit",
	[TOO_LARGE] = "is too large",
	[INEXACT] = "has too fine a fraction",
};

/* The unit that @text's was probably meant to be, or NULL. */
static const char *nearest_unit(const char *text, const struct unit *units)
{
	struct jfr_spelling spelling =
		JFR_SPELLING_INIT(text + strspn(text, BLANKS "0123456789./"));
	size_t length = strlen(spelling.written);

	for (; units->scale; units++)
		for (const char *const *name = units->names; *name; name++)
			jfr_spelling_consider(&spelling, *name);
	return length > 2 && spelling.distance <= 1 + length / 6 ? spelling.nearest : NULL;
}

static int refuse_value(struct error *error, const char *text, enum fault fault,
			const struct unit *units, const char *advice)
{
	const char *unit = fault == BAD_UNIT ? nearest_unit(text, units) : NULL;

	if (unit)
		return refuse(error, "'%.80s' %s; did you mean '%s'?", text, fault_texts[fault],
			      unit);
	return refuse(error, "'%.80s' %s; write %s", text, fault_texts[fault], advice);
}

/* Text pasted from a web page or a word processor often has no-break spaces. */
static const char *skip_blanks(const char *text)
{
	for (;;) {
		text += strspn(text, BLANKS);
		if (strncmp(text, "\u00a0", 2) != 0)
			return text;
		text += 2;
	}
}

bool jfr_is_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	text = skip_blanks(text);
	return !strncasecmp(text, word, length) && !*skip_blanks(text + length);
}

/* The number is @digits / 10^@decimals. */
struct decimal {
	__uint128_t digits;
	unsigned int decimals;
};

static enum fault read_decimal(const char **text, struct decimal *number)
{
	const char *c = skip_blanks(*text);
	bool in_fraction = false;

	*number = (struct decimal){ 0 };
	if (*c == '-')
		return NEGATIVE;
	c += *c == '+';
	if (!isdigit((unsigned char)c[*c == '.']))
		return NO_NUMBER;
	for (;; c++) {
		if (*c == '.' && !in_fraction && isdigit((unsigned char)c[1])) {
			in_fraction = true;
			continue;
		}
		if (!isdigit((unsigned char)*c))
			break;
		number->digits = number->digits * 10 + (*c - '0');
		number->decimals += in_fraction;
		if (number->decimals > MAX_DECIMALS)
			return INEXACT;
		if (number->digits >> 80)
			return TOO_LARGE;
	}
	*text = c;
	return FINE;
}

static enum fault read_unit(const char *text, const struct unit *units, uint64_t *scale)
{
	for (; units->scale; units++) {
		for (const char *const *name = units->names; *name; name++) {
			if (jfr_is_word(text, *name)) {
				*scale = units->scale;
				return FINE;
			}
		}
	}
	return *skip_blanks(text) ? BAD_UNIT : NO_UNIT;
}

static uint64_t power_of_ten(unsigned int exponent)
{
	uint64_t power = 1;

	while (exponent--)
		power *= 10;
	return power;
}

static enum fault read_quantity(const char *text, const struct unit *units, uint64_t *value)
{
	struct decimal number;
	enum fault fault = read_decimal(&text, &number);
	uint64_t scale = 0;
	__uint128_t product;

	if (!fault)
		fault = read_unit(text, units, &scale);
	if (fault && !(fault == NO_UNIT && !number.digits))
		return fault;
	product = number.digits * scale; /* 80 bits by 47 at most */
	if (product / power_of_ten(number.decimals) >= JFR_FOREVER)
		return TOO_LARGE;
	if (product % power_of_ten(number.decimals))
		return INEXACT;
	*value = product / power_of_ten(number.decimals);
	return FINE;
}

int jfr_parse_duration(const char *text, uint64_t *ns, struct error *error)
{
	enum fault fault = read_quantity(text, time_units, ns);

	return fault ? refuse_value(error, text, fault, time_units,
				    "a time such as 20ms, in " TIME_UNITS) :
		       0;
}

int jfr_parse_size(const char *text, uint64_t *bytes, struct error *error)
{
	enum fault fault = read_quantity(text, size_units, bytes);

	return fault ? refuse_value(error, text, fault, size_units,
				    "a size such as 512k, in bytes, k, M, G or T") :
		       0;
}

int jfr_parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count,
		    struct error *error)
{
	uint64_t value;

	if (read_quantity(text, no_units, &value) || strchr(text, '.') || value < min ||
	    value > max)
		return refuse(error, "'%.80s' is not a whole number from %" PRIu64 " to %" PRIu64,
			      text, min, max);
	*count = value;
	return 0;
}

int jfr_parse_percentage(const char *text, double *fraction, struct error *error)
{
	uint64_t value;
	enum fault fault = read_quantity(text, percent_units, &value);

	if (fault)
		return refuse_value(error, text, fault, percent_units, "a percentage such as 1%");
	if (!value || value > 100 * PERCENT_SCALE)
		return refuse(error, "'%.80s' is not above 0%% and at most 100%%", text);
	*fraction = (double)value / (100 * PERCENT_SCALE);
	return 0;
}

int jfr_parse_bool(const char *text, bool *value, struct error *error)
{
	if (!jfr_is_word(text, "true") && !jfr_is_word(text, "false"))
		return refuse(error, "'%.80s' is neither 'true' nor 'false'", text);
	*value = jfr_is_word(text, "true");
	return 0;
}

/* A fraction moves into the time: 2.5/s is 25 in 10 s. */
static enum fault read_rate(const char *text, struct jfr_pace *pace)
{
	struct decimal number;
	enum fault fault = read_decimal(&text, &number);
	uint64_t scale;

	if (fault)
		return fault;
	text = skip_blanks(text);
	if (*text != '/')
		return BAD_UNIT;
	fault = read_unit(text + 1, time_units, &scale);
	if (fault)
		return fault;
	for (; number.decimals && number.digits % 10 == 0; number.decimals--)
		number.digits /= 10;
	if (number.decimals > 3)
		return INEXACT;
	if (number.digits > UINT32_MAX)
		return TOO_LARGE;
	*pace = (struct jfr_pace){ JFR_PACE_RATE, number.digits,
				   scale * power_of_ten(number.decimals) };
	return FINE;
}

int jfr_parse_pace(const char *text, struct jfr_pace *pace, struct error *error)
{
	struct jfr_pace value = { .kind = JFR_PACE_OFF };
	enum fault fault = FINE;

	if (strchr(text, '/')) {
		fault = read_rate(text, &value);
	} else if (!jfr_is_word(text, "off")) {
		value = (struct jfr_pace){ .kind = JFR_PACE_PERIOD, .count = 1 };
		fault = read_quantity(text, time_units, &value.ns);
	}
	if (fault)
		return refuse_value(
			error, text, fault, time_units,
			"a period such as 10ms, a rate such as 500/s, or off; the units are " TIME_UNITS);
	*pace = value;
	return 0;
}

/* The largest unit that divides @value. */
static const struct unit *unit_for(uint64_t value, const struct unit *units)
{
	while (value && units[1].scale && value % units[1].scale == 0)
		units++;
	return units;
}

static char *format_quantity(uint64_t value, const struct unit *units, char *text)
{
	const struct unit *unit = unit_for(value, units);

	snprintf(text, JFR_VALUE_TEXT_SIZE, "%" PRIu64 " %s", value / unit->scale, unit->names[0]);
	return text;
}

char *jfr_format_duration(uint64_t ns, char text[JFR_VALUE_TEXT_SIZE])
{
	return format_quantity(ns, time_units, text);
}

char *jfr_format_size(uint64_t bytes, char text[JFR_VALUE_TEXT_SIZE])
{
	return format_quantity(bytes, size_units, text);
}

static char *format_rate(const struct jfr_pace *pace, char *text)
{
	const struct unit *unit = time_units;

	/* The time is a unit times 1, 10, 100 or 1000; the largest such unit gives fewest decimals. */
	for (const struct unit *next = time_units; next->scale; next++)
		for (unsigned int decimals = 0; decimals <= 3; decimals++)
			if (pace->ns == next->scale * power_of_ten(decimals))
				unit = next;
	snprintf(text, JFR_VALUE_TEXT_SIZE, "%.15g/%s",
		 (double)pace->count * (double)unit->scale / (double)pace->ns, unit->names[0]);
	return text;
}

char *jfr_format_pace(const struct jfr_pace *pace, char text[JFR_VALUE_TEXT_SIZE])
{
	static const char *const words[] = {
		[JFR_PACE_OFF] = "off",
		[JFR_PACE_BEGIN_CHUNK] = "beginChunk",
		[JFR_PACE_END_CHUNK] = "endChunk",
		[JFR_PACE_EVERY_CHUNK] = "everyChunk",
	};

	if (pace->kind == JFR_PACE_PERIOD)
		return jfr_format_duration(pace->ns, text);
	if (pace->kind == JFR_PACE_RATE)
		return format_rate(pace, text);
	snprintf(text, JFR_VALUE_TEXT_SIZE, "%s", words[pace->kind]);
	return text;
}

uint32_t jfr_pace_per_second(const struct jfr_pace *pace)
{
	if (pace->kind != JFR_PACE_RATE)
		return 0;
	return MAX(MIN((double)pace->count * NSEC_PER_SEC / pace->ns, UINT32_MAX), 1);
}

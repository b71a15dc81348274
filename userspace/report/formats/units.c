// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/formats/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"
#include "report/model/memory.h"

#define PHRASE(...)                                                        \
	({                                                                 \
		struct phrase phrase_;                                     \
		snprintf(phrase_.text, sizeof(phrase_.text), __VA_ARGS__); \
		phrase_;                                                   \
	})

struct phrase as_count(uint64_t count)
{
	if (count < 1000)
		return PHRASE("%" PRIu64, count);
	return PHRASE("%.32s,%03" PRIu64, as_count(count / 1000).text, count % 1000);
}

struct phrase as_counted(uint64_t count, const char *noun)
{
	return PHRASE("%.32s %.24s%s", as_count(count).text, noun, count == 1 ? "" : "s");
}

/* Three significant digits, in the largest of @units that keeps a digit before the point. */
static struct phrase scaled(double value, double step, const char *const *units)
{
	const char *const *unit = units;
	int decimals;

	for (; value >= step - 0.5 && unit[1]; unit++)
		value /= step;
	decimals = unit == units || value >= 99.95 ? 0 : 1 + (value < 9.995);
	return PHRASE("%.*f %s", decimals, value, *unit);
}

struct phrase as_bytes(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL };

	return scaled(bytes, 1024, units);
}

struct phrase as_duration(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s", NULL };
	uint64_t minutes = ns / (60 * NSEC_PER_SEC);

	if (minutes >= 60)
		return PHRASE("%" PRIu64 " h %02" PRIu64 " min", minutes / 60, minutes % 60);
	return ns ? scaled(ns, 1000, units) : PHRASE("0 s");
}

struct phrase as_date(int64_t ns)
{
	time_t seconds = ns / NSEC_PER_SEC;
	struct phrase phrase = { "" };
	struct tm fields;

	if (localtime_r(&seconds, &fields))
		strftime(phrase.text, sizeof(phrase.text), "%F %T %Z", &fields);
	return phrase;
}

struct phrase as_moment(int64_t ns)
{
	return PHRASE("%.19s.%03d", as_date(ns).text, (int)(ns % NSEC_PER_SEC / NSEC_PER_MSEC));
}

struct phrase as_percent(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * part / whole : 0;

	if (!part || part == whole)
		return PHRASE("%.0f%%", percent);
	if (percent < 0.05)
		return PHRASE("<0.1%%");
	return PHRASE("%.1f%%", part < whole ? MIN(percent, 99.9) : percent);
}

struct phrase as_weight(enum view view, uint64_t weight)
{
	return view_table[view].in_bytes ? as_bytes(weight) : as_duration(weight);
}

struct phrase as_change(enum view view, uint64_t change)
{
	bool fell = (int64_t)change < 0;

	if (!change)
		return as_weight(view, 0);
	return PHRASE("%c%.32s", fell ? '-' : '+', as_weight(view, fell ? -change : change).text);
}

struct phrase as_estimate(uint64_t bytes, double variance)
{
	struct phrase phrase = as_bytes(bytes);
	size_t length = strlen(phrase.text);

	if (!estimate_is_exact(bytes, variance))
		snprintf(phrase.text + length, sizeof(phrase.text) - length, " ± %.20s",
			 as_bytes(estimate_error(variance)).text);
	return phrase;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/load/filter.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"
#include "jfr/settings/value.h"

#define SECOND ((int64_t)NSEC_PER_SEC)
/* Keeps sums of times within 64 bits; it is the year 2116. */
#define LATEST_NS (INT64_C(1) << 62)

int filter_add_pids(struct filter *filter, const char *list, struct error *error)
{
	do {
		int length = strcspn(list, ",");
		uint32_t *slot;
		uint64_t pid;
		char text[64];

		snprintf(text, sizeof(text), "%.*s", length, list);
		if (jfr_parse_count(text, 1, INT32_MAX, &pid, error))
			return -EINVAL;
		slot = array_push(&filter->pids, MEM_REPORT);
		if (!slot)
			return -ENOMEM;
		*slot = pid;
		list += length;
	} while (*list++);
	return 0;
}

int filter_add_thread(struct filter *filter, const char *pattern)
{
	const char **slot = array_push(&filter->threads, MEM_REPORT);

	if (!slot)
		return -ENOMEM;
	*slot = pattern;
	return 0;
}

int filter_add_pattern(struct filter *filter, const char *text, bool ignores, struct error *error)
{
	regex_t *compiled = mem_alloc(MEM_REPORT, sizeof(*compiled));
	struct name_pattern *pattern;
	char cause[128];
	int err;

	if (!compiled || array_reserve(&filter->patterns, filter->patterns.count + 1, MEM_REPORT)) {
		mem_free(MEM_REPORT, compiled);
		return -ENOMEM;
	}
	err = regcomp(compiled, text, REG_EXTENDED | REG_NOSUB);
	if (err) {
		regerror(err, compiled, cause, sizeof(cause));
		mem_free(MEM_REPORT, compiled);
		return refuse(
			error,
			"'%.80s' is not a regular expression: %s; put \\ before a character that stands for itself",
			text, cause);
	}
	pattern = &filter->patterns.items[filter->patterns.count++];
	*pattern = (struct name_pattern){ text, compiled, ignores };
	return 0;
}

unsigned int filter_match_name(const struct filter *filter, const char *name)
{
	unsigned int matches = 0;

	for (size_t i = 0; i < filter->patterns.count; i++)
		if (!regexec(filter->patterns.items[i].compiled, name, 0, NULL, 0))
			matches |= 1 << filter->patterns.items[i].ignores;
	return matches;
}

bool filter_passes_matches(const struct filter *filter, unsigned int matches)
{
	bool focuses = false;

	for (size_t i = 0; i < filter->patterns.count; i++)
		focuses |= !filter->patterns.items[i].ignores;
	return matches == focuses;
}

void filter_describe(const struct filter *filter, struct buffer *text)
{
	for (size_t i = 0; i < filter->pids.count; i++)
		buffer_printf(text, "%s%u", i ? "," : " --pid ", filter->pids.items[i]);
	for (size_t i = 0; i < filter->threads.count; i++)
		buffer_printf(text, " --thread '%s'", filter->threads.items[i]);
	for (size_t i = 0; i < filter->patterns.count; i++)
		buffer_printf(text, " --%s '%s'",
			      filter->patterns.items[i].ignores ? "ignore" : "focus",
			      filter->patterns.items[i].text);
	if (filter->hides_kernel)
		buffer_printf(text, " --no-kernel");
}

void filter_free(struct filter *filter)
{
	for (size_t i = 0; i < filter->patterns.count; i++) {
		regfree(filter->patterns.items[i].compiled);
		mem_free(MEM_REPORT, filter->patterns.items[i].compiled);
	}
	array_free(&filter->patterns, MEM_REPORT);
	array_free(&filter->pids, MEM_REPORT);
	array_free(&filter->threads, MEM_REPORT);
}

bool filter_passes_pid(const struct filter *filter, uint32_t pid)
{
	for (size_t i = 0; i < filter->pids.count; i++)
		if (filter->pids.items[i] == pid)
			return true;
	return !filter->pids.count;
}

bool filter_passes_thread(const struct filter *filter, const struct catalog *catalog,
			  uint32_t thread)
{
	const struct catalog_thread *entry = catalog_thread(catalog, thread);
	const char *name = catalog_string(catalog, entry->name);
	bool by_name = !filter->threads.count;
	char tid[16];

	snprintf(tid, sizeof(tid), "%u", entry->tid);
	for (size_t i = 0; i < filter->threads.count; i++) {
		const char *pattern = filter->threads.items[i];

		by_name |= !strcmp(pattern, name) || !strcmp(pattern, tid) ||
			   !fnmatch(pattern, name, 0);
	}
	return by_name && filter_passes_pid(filter, entry->pid);
}

/* Reads "HH:MM[:SS[.fraction]]" into @fields and @fraction_ns. Returns what follows, or NULL. */
static const char *parse_clock(const char *text, struct tm *fields, int64_t *fraction_ns)
{
	const char *rest = strptime(text, "%H:%M", fields);

	*fraction_ns = 0;
	if (!rest || *rest != ':')
		return rest;
	rest = strptime(rest, ":%S", fields);
	if (!rest || *rest != '.')
		return rest;
	rest++;
	for (int64_t scale = SECOND / 10; scale && isdigit((unsigned char)*rest); scale /= 10)
		*fraction_ns += scale * (*rest++ - '0');
	return rest;
}

/* Makes a moment of the date in @fields, in the time zone that @zone spells or the local one. */
static bool date_to_moment(struct tm *fields, const char *zone, int64_t fraction_ns,
			   struct moment *moment)
{
	int day = fields->tm_mday;
	time_t seconds;

	if (zone[strspn(zone, " ")]) {
		zone = strptime(zone, " %z ", fields);
		if (!zone || *zone)
			return false;
		seconds = -fields->tm_gmtoff;
		seconds += timegm(fields);
	} else {
		seconds = mktime(fields);
	}
	/* Both conversions roll 30 February over into March. */
	if (fields->tm_mday != day || seconds < 0 || seconds >= LATEST_NS / SECOND)
		return false;
	*moment = (struct moment){ MOMENT_DATE, seconds * SECOND + fraction_ns };
	return true;
}

static bool parse_wall_time(const char *text, struct moment *moment)
{
	struct tm fields = { .tm_isdst = -1 };
	const char *after_date = strptime(text, "%Y-%m-%d", &fields);
	const char *rest;
	int64_t ns;

	if (after_date) {
		rest = parse_clock(after_date + strspn(after_date, "Tt "), &fields, &ns);
		return rest && date_to_moment(&fields, rest, ns, moment);
	}
	rest = parse_clock(text, &fields, &ns);
	if (!rest || rest[strspn(rest, " ")])
		return false;
	ns += ((fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec) * SECOND;
	*moment = (struct moment){ MOMENT_TIME_OF_DAY, ns };
	return true;
}

int moment_parse(const char *text, struct moment *moment, struct error *error)
{
	const char *start = text + strspn(text, " \t");
	bool from_end = *start == '-';
	uint64_t ns;

	if (parse_wall_time(start, moment))
		return 0;
	if (jfr_parse_duration(start + from_end, &ns, error) || ns >= LATEST_NS)
		return refuse(
			error,
			"'%s' is not a time; use 90s (after the start), -5m (before the end), 14:03:20 or '2026-01-31 14:03:20'",
			text);
	*moment = (struct moment){ from_end ? MOMENT_BEFORE_END : MOMENT_AFTER_START, ns };
	return 0;
}

/* The local time of day @ns, @days days after the day of @base_ns. */
static int64_t on_day(int64_t base_ns, int days, int64_t ns)
{
	time_t base = base_ns / SECOND;
	int seconds = ns / SECOND;
	struct tm fields;

	localtime_r(&base, &fields);
	fields.tm_mday += days;
	fields.tm_hour = seconds / 3600;
	fields.tm_min = seconds / 60 % 60;
	fields.tm_sec = seconds % 60;
	fields.tm_isdst = -1;
	return mktime(&fields) * SECOND + ns % SECOND;
}

int64_t moment_resolve(struct moment moment, int64_t start_ns, int64_t end_ns)
{
	int64_t first_day, next_day;

	switch (moment.kind) {
	case MOMENT_AFTER_START:
		return MIN(start_ns + moment.ns, LATEST_NS);
	case MOMENT_BEFORE_END:
		return MAX(end_ns - moment.ns, 0);
	case MOMENT_TIME_OF_DAY:
		/* A recording may run past midnight: take the day that lies nearer to it. */
		first_day = on_day(start_ns, 0, moment.ns);
		next_day = on_day(start_ns, 1, moment.ns);
		return start_ns - first_day > MAX(next_day - end_ns, 0) ? next_day : first_day;
	default:
		return moment.ns;
	}
}

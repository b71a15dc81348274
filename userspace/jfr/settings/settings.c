// SPDX-License-Identifier: GPL-2.0-or-later
#include "jfr/settings/settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/settings/spelling.h"

#define MAX_ASSIGNMENT 256
#define MAX_INTERVAL_BYTES (1ULL << 40)
#define MIN_PAGE_INTERVAL_BYTES 4096
#define MAX_QUEUE_SIZE (1U << 20)

static const char *const setting_names[JFR_SETTING_COUNT] = {
	[JFR_SETTING_ENABLED] = "enabled",	[JFR_SETTING_STACK_TRACE] = "stackTrace",
	[JFR_SETTING_THRESHOLD] = "threshold",	[JFR_SETTING_PERIOD] = "period",
	[JFR_SETTING_THROTTLE] = "throttle",	[JFR_SETTING_INTERVAL] = "interval",
	[JFR_SETTING_QUEUE_SIZE] = "queueSize",
};

const char *jfr_setting_name(enum jfr_setting setting)
{
	return setting_names[setting];
}

static bool has_setting(enum jfr_event event, enum jfr_setting setting)
{
	return jfr_event_table[event].presets[setting][JFR_PRESET_DEFAULT];
}

int jfr_event_named(const char *name)
{
	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		const char *full_name = jfr_event_table[event].name;

		if (jfr_is_word(name, full_name) || jfr_is_word(name, strchr(full_name, '.') + 1))
			return event;
	}
	return -1;
}

/* Adds the nearest of @words to the message about a value that was meant to be a word. */
static int suggest_word(struct error *error, const char *text, const char *const *words)
{
	struct jfr_spelling spelling = JFR_SPELLING_INIT(text + strspn(text, " \t\r\n"));

	if (!isalpha((unsigned char)*spelling.written))
		return -EINVAL;
	while (*words)
		jfr_spelling_consider(&spelling, *words++);
	if (spelling.distance > 3)
		return -EINVAL;
	return refuse(error, "'%.80s' is not a valid value; did you mean '%s'?", text,
		      spelling.nearest);
}

static int parse_switch(const char *text, bool *value, struct error *error)
{
	static const char *const words[] = { "true", "false", NULL };

	if (!jfr_parse_bool(text, value, error))
		return 0;
	/* "no" and "off" are spelt much like either word, and a wrong hint is worse than none. */
	return strlen(text) > 3 ? suggest_word(error, text, words) : -EINVAL;
}

static int parse_threshold(const char *text, uint64_t *ns, struct error *error)
{
	static const char *const words[] = { "infinity", NULL };

	if (jfr_is_word(text, words[0])) {
		*ns = JFR_FOREVER;
		return 0;
	}
	return jfr_parse_duration(text, ns, error) ? suggest_word(error, text, words) : 0;
}

static int parse_cpu_pace(const char *text, struct jfr_pace *pace, struct error *error)
{
	static const char *const words[] = { "off", NULL };

	return jfr_parse_pace(text, pace, error) ? suggest_word(error, text, words) : 0;
}

static int parse_period(const char *text, struct jfr_pace *pace, struct error *error)
{
	/* In the order of enum jfr_pace_kind. */
	static const char *const words[] = { "beginChunk", "endChunk", "everyChunk", NULL };
	uint64_t ns;

	for (int i = 0; words[i]; i++) {
		if (jfr_is_word(text, words[i])) {
			*pace = (struct jfr_pace){ .kind = JFR_PACE_BEGIN_CHUNK + i };
			return 0;
		}
	}
	if (jfr_parse_duration(text, &ns, error))
		return suggest_word(error, text, words);
	*pace = (struct jfr_pace){ JFR_PACE_PERIOD, 1, ns };
	return 0;
}

static int parse_rate_limit(const char *text, struct jfr_pace *pace, struct error *error)
{
	static const char *const words[] = { "off", NULL };

	if (strchr(text, '/') || jfr_is_word(text, "off"))
		return jfr_parse_pace(text, pace, error);
	refuse(error, "'%.80s' is not a rate; write one such as 300/s, or off for no limit", text);
	return suggest_word(error, text, words);
}

static int parse_interval(const char *text, uint64_t *bytes, struct error *error)
{
	uint64_t value;

	if (jfr_parse_size(text, &value, error))
		return -EINVAL;
	if (!value || value > MAX_INTERVAL_BYTES)
		return refuse(error, "'%.80s' is not a size from 1 byte to 1 TiB", text);
	*bytes = value;
	return 0;
}

/* Pages are chosen by the bits of their address, so this rounds down to a power of two. */
static int parse_page_interval(const char *text, uint64_t *bytes, struct error *error)
{
	uint64_t value;

	if (jfr_parse_size(text, &value, error))
		return -EINVAL;
	if (value < MIN_PAGE_INTERVAL_BYTES || value > MAX_INTERVAL_BYTES)
		return refuse(error, "'%.80s' is not a size from one page, 4k, to 1 TiB; try 1M",
			      text);
	*bytes = 1ULL << (63 - __builtin_clzll(value));
	return 0;
}

static int parse_setting(struct jfr_settings *settings, enum jfr_event event,
			 enum jfr_setting setting, const char *text, struct error *error)
{
	struct jfr_event_settings *values = &settings->event[event];

	switch (setting) {
	case JFR_SETTING_ENABLED:
		return parse_switch(text, &values->enabled, error);
	case JFR_SETTING_STACK_TRACE:
		return parse_switch(text, &values->stack_trace, error);
	case JFR_SETTING_THRESHOLD:
		return parse_threshold(text, &values->threshold_ns, error);
	case JFR_SETTING_PERIOD:
		if (event == JFR_EXECUTION_SAMPLE)
			return parse_cpu_pace(text, &values->period, error);
		return parse_period(text, &values->period, error);
	case JFR_SETTING_THROTTLE:
		if (event == JFR_CPU_TIME_SAMPLE)
			return parse_cpu_pace(text, &values->throttle, error);
		return parse_rate_limit(text, &values->throttle, error);
	case JFR_SETTING_INTERVAL:
		if (event == JFR_RESIDENT_PAGES)
			return parse_page_interval(text, &values->interval_bytes, error);
		return parse_interval(text, &values->interval_bytes, error);
	default:
		return jfr_parse_count(text, 1, MAX_QUEUE_SIZE, &values->queue_size, error);
	}
}

void jfr_settings_init(struct jfr_settings *settings, enum jfr_preset preset)
{
	struct error unused;

	memset(settings, 0, sizeof(*settings));
	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		if (!has_setting(event, JFR_SETTING_ENABLED))
			settings->event[event].enabled = settings->event[event].stack_trace = true;
		for (int setting = 0; setting < JFR_SETTING_COUNT; setting++)
			if (has_setting(event, setting))
				parse_setting(settings, event, setting,
					      jfr_event_table[event].presets[setting][preset],
					      &unused);
	}
}

static int refuse_setting_name(enum jfr_event event, const char *name, struct error *error)
{
	struct jfr_spelling spelling = JFR_SPELLING_INIT(name);
	char known[128], *end = known;

	if (!has_setting(event, JFR_SETTING_ENABLED))
		return refuse(error, "%s has no settings: it is always written; leave this one out",
			      jfr_event_table[event].name);
	for (int setting = 0; setting < JFR_SETTING_COUNT; setting++) {
		if (!has_setting(event, setting))
			continue;
		jfr_spelling_consider(&spelling, setting_names[setting]);
		end = stpcpy(stpcpy(end, end == known ? "" : ", "), setting_names[setting]);
	}
	return refuse(error, "%s has no setting '%.80s'; did you mean '%s'? It has: %s",
		      jfr_event_table[event].name, name, spelling.nearest, known);
}

int jfr_settings_set(struct jfr_settings *settings, enum jfr_event event, const char *name,
		     const char *value, struct error *error)
{
	struct error cause;
	uint64_t unused;
	int setting, err;

	for (setting = 0; setting < JFR_SETTING_COUNT; setting++)
		if (has_setting(event, setting) && jfr_is_word(name, setting_names[setting]))
			break;
	if (setting < JFR_SETTING_COUNT)
		err = parse_setting(settings, event, setting, value, &cause);
	else if (jfr_is_word(name, "cutoff")) /* bounds a search of the Java heap */
		err = parse_threshold(value, &unused, &cause);
	else
		return refuse_setting_name(event, name, error);
	if (err)
		return refuse(error, "%s#%.80s: %s", jfr_event_table[event].name, name, cause.text);
	return 0;
}

int jfr_settings_assign(struct jfr_settings *settings, const char *assignment, struct error *error)
{
	char event_name[MAX_ASSIGNMENT], *name, *value;
	int event;

	/* "jfr configure" marks an event that its input lacks with a plus. */
	if (snprintf(event_name, sizeof(event_name), "%s", assignment + (*assignment == '+')) >=
	    MAX_ASSIGNMENT)
		return refuse(error, "'%.80s...' is longer than %d characters", assignment,
			      MAX_ASSIGNMENT - 1);
	name = strchr(event_name, '#');
	value = name ? strchr(name, '=') : NULL;
	if (!value)
		return refuse(
			error,
			"'%s' is not EVENT#SETTING=VALUE, such as 'jfrprof.Latency#threshold=20 ms'",
			assignment);
	*name++ = '\0';
	*value++ = '\0';
	event = jfr_event_named(event_name);
	if (event < 0)
		return refuse(error, "there is no event '%s'; did you mean '%s'?", event_name,
			      jfr_nearest_event(event_name).nearest);
	return jfr_settings_set(settings, event, name, value, error);
}

int jfr_settings_set_cpu(struct jfr_settings *settings, const char *text, struct error *error)
{
	struct jfr_pace pace;

	if (jfr_parse_pace(text, &pace, error))
		return -EINVAL;
	settings->event[JFR_EXECUTION_SAMPLE].enabled = pace.kind != JFR_PACE_OFF;
	settings->event[JFR_EXECUTION_SAMPLE].period = pace;
	settings->event[JFR_CPU_TIME_SAMPLE].throttle = pace;
	return 0;
}

int jfr_settings_set_alloc(struct jfr_settings *settings, const char *text, struct error *error)
{
	struct jfr_event_settings *values = &settings->event[JFR_ALLOCATION_SAMPLE];

	if (jfr_is_word(text, "off")) {
		values->enabled = false;
		return 0;
	}
	if (strchr(text, '/')) {
		if (parse_rate_limit(text, &values->throttle, error))
			return -EINVAL;
	} else {
		if (parse_interval(text, &values->interval_bytes, error))
			return -EINVAL;
		values->throttle = (struct jfr_pace){ .kind = JFR_PACE_OFF };
	}
	values->enabled = true;
	return 0;
}

int jfr_settings_set_stalls(struct jfr_settings *settings, const char *text, struct error *error)
{
	struct jfr_event_settings *values = &settings->event[JFR_STALL];
	bool off = jfr_is_word(text, "off");

	if (!off && parse_threshold(text, &values->threshold_ns, error))
		return -EINVAL;
	values->enabled = !off;
	return 0;
}

int jfr_settings_set_resident(struct jfr_settings *settings, const char *text, struct error *error)
{
	struct jfr_event_settings *values = &settings->event[JFR_RESIDENT_PAGES];
	bool off = jfr_is_word(text, "off");

	if (!off && parse_page_interval(text, &values->interval_bytes, error))
		return -EINVAL;
	values->enabled = !off;
	settings->resident_refused = off;
	return 0;
}

void jfr_settings_set_leaks(struct jfr_settings *settings)
{
	static const enum jfr_event events[] = { JFR_OLD_OBJECT_SAMPLE, JFR_LIVE_ALLOCATION };

	/* The JDK's default.jfc turns the stacks off, and a leak without its stack says nothing. */
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		settings->event[events[i]].enabled = settings->event[events[i]].stack_trace = true;
}

enum jfr_event jfr_settings_cpu_event(const struct jfr_settings *settings)
{
	return settings->event[JFR_CPU_TIME_SAMPLE].enabled ? JFR_CPU_TIME_SAMPLE :
							      JFR_EXECUTION_SAMPLE;
}

uint64_t jfr_settings_cpu_period(const struct jfr_settings *settings, unsigned int cpus)
{
	enum jfr_event event = jfr_settings_cpu_event(settings);
	const struct jfr_event_settings *values = &settings->event[event];
	const struct jfr_pace *pace =
		event == JFR_CPU_TIME_SAMPLE ? &values->throttle : &values->period;
	__uint128_t period;

	if (!values->enabled || pace->kind == JFR_PACE_OFF || !pace->count)
		return 0;
	if (pace->kind == JFR_PACE_PERIOD)
		return pace->ns;
	/* A rate is a ceiling for all CPUs together, so the period is rounded up. */
	period = ((__uint128_t)pace->ns * MAX(cpus, 1) + pace->count - 1) / pace->count;
	return MIN(period, JFR_FOREVER);
}

bool jfr_settings_wants(const struct jfr_settings *settings, enum jfr_event event)
{
	const struct jfr_event_settings *values = &settings->event[event];

	if (event == JFR_EXECUTION_SAMPLE || event == JFR_CPU_TIME_SAMPLE)
		return event == jfr_settings_cpu_event(settings) &&
		       jfr_settings_cpu_period(settings, 1);
	return values->enabled && values->threshold_ns != JFR_FOREVER &&
	       !(values->throttle.kind == JFR_PACE_RATE && !values->throttle.count);
}

bool jfr_settings_wants_leaks(const struct jfr_settings *settings)
{
	return settings->event[JFR_OLD_OBJECT_SAMPLE].enabled ||
	       settings->event[JFR_LIVE_ALLOCATION].enabled;
}

const char *jfr_settings_text(const struct jfr_settings *settings, enum jfr_event event,
			      enum jfr_setting setting, char text[JFR_VALUE_TEXT_SIZE])
{
	const struct jfr_event_settings *values = &settings->event[event];

	if (!has_setting(event, setting))
		return NULL;
	switch (setting) {
	case JFR_SETTING_ENABLED:
		if (event == JFR_EXECUTION_SAMPLE && jfr_settings_cpu_event(settings) != event)
			return "false";
		return values->enabled ? "true" : "false";
	case JFR_SETTING_STACK_TRACE:
		return values->stack_trace ? "true" : "false";
	case JFR_SETTING_THRESHOLD:
		if (values->threshold_ns == JFR_FOREVER)
			return "infinity";
		return jfr_format_duration(values->threshold_ns, text);
	case JFR_SETTING_PERIOD:
		return jfr_format_pace(&values->period, text);
	case JFR_SETTING_THROTTLE:
		return jfr_format_pace(&values->throttle, text);
	case JFR_SETTING_INTERVAL:
		return jfr_format_size(values->interval_bytes, text);
	default:
		snprintf(text, JFR_VALUE_TEXT_SIZE, "%" PRIu64, values->queue_size);
		return text;
	}
}

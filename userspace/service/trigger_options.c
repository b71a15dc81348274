// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/trigger_options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MAX_LIST 256

static const struct {
	const char *name;
	enum jfr_event event;
	bool has_threshold;
} kinds[TRIGGER_COUNT] = {
	[TRIGGER_CRASH] = { "crash", JFR_PROCESS_EXIT, false },
	[TRIGGER_OOM] = { "oom", JFR_PROCESS_EXIT, false },
	[TRIGGER_EXIT] = { "exit", JFR_PROCESS_EXIT, false },
	[TRIGGER_DEADLOCK] = { "deadlock", JFR_DEADLOCK, false },
	[TRIGGER_STALL] = { "stall", JFR_STALL, true },
	[TRIGGER_LATENCY] = { "latency", JFR_LATENCY, true },
};

const char *trigger_name(enum trigger trigger)
{
	return kinds[trigger].name;
}

static int parse_one(struct trigger_options *options, char *item, struct error *error)
{
	const char *name = strsep(&item, "=");
	int trigger = 0;

	while (trigger < TRIGGER_COUNT && !jfr_is_word(name, kinds[trigger].name))
		trigger++;
	if (trigger == TRIGGER_COUNT)
		return refuse(
			error,
			"there is no trigger '%s'; choose among crash, oom, exit, deadlock, stall=TIME and latency=TIME",
			name);
	if (item && !kinds[trigger].has_threshold)
		return refuse(error, "'%s' takes no value", kinds[trigger].name);
	if (!item && kinds[trigger].has_threshold)
		return refuse(error, "'%s' needs a time, as in %s=500ms", kinds[trigger].name,
			      kinds[trigger].name);
	if (item && jfr_parse_duration(item, &options->threshold_ns[trigger], error))
		return -EINVAL;
	options->enabled |= 1U << trigger;
	return 0;
}

int triggers_parse(struct trigger_options *options, const char *list, struct error *error)
{
	char copy[MAX_LIST], *rest = copy;
	int err = 0;

	if (snprintf(copy, sizeof(copy), "%s", list) >= (int)sizeof(copy))
		return refuse(error, "the list is longer than %d characters", MAX_LIST - 1);
	while (!err && rest)
		err = parse_one(options, strsep(&rest, ","), error);
	return err;
}

void triggers_adjust_settings(const struct trigger_options *options, struct jfr_settings *settings)
{
	/* Nothing else can say who took the memory of a process that has no library. */
	if (options->enabled & 1U << TRIGGER_OOM && !settings->resident_refused)
		settings->event[JFR_RESIDENT_PAGES].enabled = true;
	for (int trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
		struct jfr_event_settings *event = &settings->event[kinds[trigger].event];

		if (!(options->enabled & 1U << trigger))
			continue;
		if (!event->enabled || options->threshold_ns[trigger] < event->threshold_ns)
			event->threshold_ns = options->threshold_ns[trigger];
		event->enabled = true;
	}
}

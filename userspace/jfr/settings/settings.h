/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a recording records. Start with jfr_settings_load(), then apply the flags, so that they
 * win over the file. Functions that return int give 0, or -errno and a whole message in @error.
 */
#ifndef JFR_SETTINGS_H
#define JFR_SETTINGS_H

#include "jfr/events.h"
#include "jfr/settings/value.h"

struct jfr_event_settings {
	bool enabled;
	bool stack_trace;
	uint64_t threshold_ns; /* JFR_FOREVER for "infinity" */
	struct jfr_pace period;
	/* Of allocations, scopes and stalls: JFR_PACE_OFF for no limit, or a rate. */
	struct jfr_pace throttle;
	/* Of JFR_ALLOCATION_SAMPLE, which leak tracking uses too, and of JFR_RESIDENT_PAGES. */
	uint64_t interval_bytes;
	uint64_t queue_size; /* of JFR_OLD_OBJECT_SAMPLE */
};

/* Plain data: copy it freely. */
struct jfr_settings {
	struct jfr_event_settings event[JFR_EVENT_COUNT];
	bool resident_refused; /* by --resident off, so no trigger turns it on */
};

void jfr_settings_init(struct jfr_settings *settings, enum jfr_preset preset);
/* --settings: "default", "profile", or a .jfc file, which is applied on top of the default. */
int jfr_settings_load(struct jfr_settings *settings, const char *source, struct error *error);
/* --set EVENT#SETTING=VALUE */
int jfr_settings_assign(struct jfr_settings *settings, const char *assignment, struct error *error);
/* --cpu 10ms|500/s|off, --alloc 512k|300/s|off, --stalls 20ms|off, --resident 1M|off, --leaks */
int jfr_settings_set_cpu(struct jfr_settings *settings, const char *text, struct error *error);
int jfr_settings_set_alloc(struct jfr_settings *settings, const char *text, struct error *error);
int jfr_settings_set_stalls(struct jfr_settings *settings, const char *text, struct error *error);
int jfr_settings_set_resident(struct jfr_settings *settings, const char *text, struct error *error);
void jfr_settings_set_leaks(struct jfr_settings *settings);

/* The event that CPU samples become: JFR_CPU_TIME_SAMPLE if enabled, else JFR_EXECUTION_SAMPLE. */
enum jfr_event jfr_settings_cpu_event(const struct jfr_settings *settings);
/* The sampling period in ns with @cpus usable CPUs, or 0 if CPU sampling is off. */
uint64_t jfr_settings_cpu_period(const struct jfr_settings *settings, unsigned int cpus);
/* Whether any such event can be written: enabled, with no rate of 0 or infinite threshold. */
bool jfr_settings_wants(const struct jfr_settings *settings, enum jfr_event event);
/* Whether frees must be tracked, for jdk.OldObjectSample or jfrprof.LiveAllocation. */
bool jfr_settings_wants_leaks(const struct jfr_settings *settings);

/* The event with this name, in any letter case and with or without its prefix; or -1. */
int jfr_event_named(const char *name);
/* Changes one setting of an event. Both @name and @value are as a user wrote them. */
int jfr_settings_set(struct jfr_settings *settings, enum jfr_event event, const char *name,
		     const char *value, struct error *error);

const char *jfr_setting_name(enum jfr_setting setting);
/* A setting's value as text, or NULL if the event has no such setting. */
const char *jfr_settings_text(const struct jfr_settings *settings, enum jfr_event event,
			      enum jfr_setting setting, char text[JFR_VALUE_TEXT_SIZE]);

#endif

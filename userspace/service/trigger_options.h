/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What makes a recorder write a dump by itself. */
#ifndef JFRPROF_SERVICE_TRIGGER_OPTIONS_H
#define JFRPROF_SERVICE_TRIGGER_OPTIONS_H

#include "jfr/settings/settings.h"

/* The gravest first. */
enum trigger {
	TRIGGER_CRASH,
	TRIGGER_OOM,
	TRIGGER_EXIT,
	TRIGGER_DEADLOCK,
	TRIGGER_STALL,
	TRIGGER_LATENCY,
	TRIGGER_COUNT
};

struct trigger_options {
	unsigned int enabled; /* bit 1 << TRIGGER_* */
	uint64_t threshold_ns[TRIGGER_COUNT];
	const char *directory;
	uint64_t interval_ns; /* at least, between two dumps of one kind */
	uint64_t max_size;    /* of this recording's dumps together; 0 for no limit */
};

const char *trigger_name(enum trigger trigger);

/* Adds those in a list such as "crash,stall=500ms". Returns 0, or -EINVAL with @error set. */
int triggers_parse(struct trigger_options *options, const char *list, struct error *error);

/* Turns on the events that the triggers watch, and lowers thresholds that would hide them. */
void triggers_adjust_settings(const struct trigger_options *options, struct jfr_settings *settings);

#endif

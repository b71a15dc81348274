/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events about waiting. Each is installed only while stalls are on. */
#ifndef JFRPROF_FEATURES_WAITS_WAITS_H
#define JFRPROF_FEATURES_WAITS_WAITS_H

#include "features/shares/shares.h"

/* jfrprof.Stall and jfrprof.ShortWait: the stretches that a thread spent off the CPU. */
int stalls_install(struct shares *shares, struct error *error);
/* jfrprof.Wakeup: the stack of a thread that ended a stall. */
int wakeups_install(struct shares *shares, struct error *error);
/* jfrprof.ProcessTitle, which tells the processes of one program apart. */
int titles_install(struct shares *shares, struct error *error);

/* As the events spell them. A kind that is not known gives NULL. */
const char *stall_state_name(enum jfrprof_stall_state state);
const char *wait_kind_name(enum jfrprof_wait_kind kind);

static inline const struct jfr_settings *waits_settings(const struct shares *shares)
{
	return &recorder_options(shares_recorder(shares))->settings;
}

static inline bool waits_want(const struct shares *shares, enum jfr_event event)
{
	return jfr_settings_wants(waits_settings(shares), JFR_STALL) &&
	       jfr_settings_wants(waits_settings(shares), event);
}

/* Turning off the stacks of stalls turns off those of the events that go with them. */
static inline bool waits_want_stack(const struct shares *shares, enum jfr_event event)
{
	return waits_settings(shares)->event[JFR_STALL].stack_trace &&
	       waits_settings(shares)->event[event].stack_trace;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recorder's state. recorder.c sets it up, loop.c runs it, and feature.c is the features' way in. */
#ifndef JFRPROF_RECORDER_CORE_H
#define JFRPROF_RECORDER_CORE_H

#include "base/clock.h"
#include "base/watches.h"
#include "recorder/command.h"
#include "recorder/feature.h"
#include "recorder/losses.h"
#include "recorder/source_choice.h"
#include "recorder/targets.h"
#include "recorder/waiters.h"
#include "resolve/dispatch.h"

struct installed_feature {
	const struct feature *feature;
	void *state;
};

struct recorder {
	struct recorder_options options;
	struct jfr_settings recorded_settings; /* as jdk.ActiveSetting gives them */
	struct recorder_output *output;
	struct jfr_writer *writer;
	ARRAY(struct installed_feature) features;

	struct reader_spawner spawner;
	struct source *source; /* NULL once the recording has ended */
	struct source_notes source_notes;
	uint64_t clock_offset_ns; /* from our CLOCK_MONOTONIC to that of the records */
	struct dispatcher dispatcher;
	struct losses losses;
	struct waiters waiters;

	struct targets targets;
	struct command command;
	struct signals signals;
	struct watches watches;

	uint64_t next_tick_ns;
	uint64_t next_flush_ns;
	bool had_backlog; /* at the last flush */
	uint64_t periodic_due_ns[JFR_EVENT_COUNT];
	bool periodic_is_due[JFR_EVENT_COUNT];
	bool is_ending;
	bool chunk_is_new;
	bool wants_thread_stacks; /* in the dump that is being prepared */
	uint64_t stop_at_ns;	  /* UINT64_MAX until there is a reason */
	const char *stop_reason;
	unsigned int ticks_since_command_exit;
};

/* Calls one hook of every feature that has it, in the order in which they were added. */
#define call_features(recorder, hook, ...)                                               \
	for (size_t i_ = 0; i_ < (recorder)->features.count; i_++) {                     \
		const struct installed_feature *each_ = &(recorder)->features.items[i_]; \
		if (each_->feature->hook)                                                \
			each_->feature->hook(each_->state, ##__VA_ARGS__);               \
	}

/* The time on the records' clock, however long ago the latest drain was. */
static inline uint64_t recorder_clock(const struct recorder *recorder)
{
	return clock_ns(CLOCK_MONOTONIC) + recorder->clock_offset_ns;
}

/* Ends the recording at @time_ns, unless it is to end earlier. */
static inline void recorder_stop_at(struct recorder *recorder, uint64_t time_ns, const char *reason)
{
	recorder->stop_at_ns = MIN(recorder->stop_at_ns, time_ns);
	if (!recorder->stop_reason)
		recorder->stop_reason = reason;
}

#endif

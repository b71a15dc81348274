// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/stalls.h"

#include "base/hash.h"
#include "base/macros.h"

static const char *state_name(enum jfrprof_stall_state state)
{
	switch (state) {
	case JFRPROF_STALL_RUNNABLE:
		return JFR_STALL_CPU;
	case JFRPROF_STALL_IO:
		return JFR_STALL_IO;
	case JFRPROF_STALL_UNINTERRUPTIBLE:
		return JFR_STALL_SLEEPING " uninterruptibly";
	case JFRPROF_STALL_STOPPED:
		return "stopped";
	default:
		return JFR_STALL_SLEEPING;
	}
}

static void write_stall_as(struct jfr_writer *writer, const struct weighted_event *stall,
			   bool ongoing)
{
	jfr_write(writer, stall, .time = stall->time, .duration = stall->size,
		  .thread = stall->thread, .stack = stall->stack, .state = stall->stall.state,
		  .runnable = stall->stall.runnable_ns, .waker = stall->waker, .ongoing = ongoing,
		  .merged_count = stall->count - 1, .merged_duration = stall->total - stall->size);
}

static void write_ended_stall(struct jfr_writer *writer, const struct weighted_event *stall)
{
	write_stall_as(writer, stall, false);
}

static const struct share_kind kind = {
	.id = SHARE_STALLS, .event = "jfrprof.Stall", .plural = "stalls", .write = write_ended_stall
};

static void handle_stall(void *shares, const struct event *event)
{
	const struct jfrprof_stall_record *record = (const void *)event->record;
	struct jfr_writer *writer = recorder_writer(shares_recorder(shares));
	struct account account = account_of(event);
	struct weighted_event stall = {
		.time = record->start_ns,
		.size = record->duration_ns,
		.count = 1,
		.total = record->duration_ns,
		.label = hash_combine((uintptr_t)event->stack, record->state),
		.thread = event->thread->constant,
		.stack = event->stack,
		.stall = { state_name(record->state), record->runnable_ns },
	};

	if (record->flags & JFRPROF_STALL_HAS_WAKER)
		stall.waker = jfr_thread_get(writer, record->waker_tid, record->waker_name,
					     record->waker_pid, record->waker_process_name);
	/* Ongoing ones come only with a dump, which is to show every blocked thread. */
	if (record->flags & JFRPROF_STALL_ONGOING)
		write_stall_as(writer, &stall, true);
	else
		shares_offer(shares, &kind, &account, &stall);
	jfr_release(stall.waker);
}

static void configure(void *shares, struct jfrprof_config *config)
{
	const struct jfr_event_settings *settings =
		&recorder_options(shares_recorder(shares))->settings.event[JFR_STALL];

	config->stall_threshold_ns = settings->threshold_ns;
	config->stalls_per_second = jfr_pace_per_second(&settings->throttle);
}

static const struct feature stalls = {
	.handle[JFRPROF_RECORD_STALL] = handle_stall,
	.configure = configure,
};

int stalls_install(struct shares *shares, struct error *error)
{
	struct recorder *recorder = shares_recorder(shares);
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;
	char given[JFR_VALUE_TEXT_SIZE], least[JFR_VALUE_TEXT_SIZE];
	uint64_t threshold_ns = settings->event[JFR_STALL].threshold_ns;

	if (!jfr_settings_wants(settings, JFR_STALL))
		return 0;
	if (threshold_ns < JFRPROF_MIN_STALL_NS)
		return refuse(error,
			      "a stall threshold of %s is too short; --stalls takes %s or more",
			      jfr_format_duration(threshold_ns, given),
			      jfr_format_duration(JFRPROF_MIN_STALL_NS, least));
	if (recorder_add_feature(recorder, &stalls, shares))
		return refuse(error, "out of memory");
	return 0;
}

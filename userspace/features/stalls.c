// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/stalls.h"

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

static void write_stall(void *recorder, const struct event *event)
{
	const struct jfrprof_stall_record *stall = (const void *)event->record;
	struct jfr_writer *writer = recorder_writer(recorder);
	struct jfr_thread *waker = NULL;

	if (stall->flags & JFRPROF_STALL_HAS_WAKER)
		waker = jfr_thread_get(writer, stall->waker_tid, stall->waker_name,
				       stall->waker_pid, stall->waker_process_name);
	jfr_write(writer, stall, .time = stall->start_ns, .duration = stall->duration_ns,
		  .thread = event->thread->constant, .stack = event->stack,
		  .state = state_name(stall->state), .runnable = stall->runnable_ns, .waker = waker,
		  .ongoing = !!(stall->flags & JFRPROF_STALL_ONGOING));
	jfr_release(waker);
}

/* The kernel counts by the second, so a slower rate is rounded up to one. */
static __u32 per_second(const struct jfr_pace *throttle)
{
	if (throttle->kind != JFR_PACE_RATE)
		return 0;
	return MAX(MIN((double)throttle->count * NSEC_PER_SEC / throttle->ns, UINT32_MAX), 1);
}

static void configure(void *recorder, struct jfrprof_config *config)
{
	const struct jfr_event_settings *settings =
		&recorder_options(recorder)->settings.event[JFR_STALL];

	config->stall_threshold_ns = settings->threshold_ns;
	config->stalls_per_second = per_second(&settings->throttle);
}

static const struct feature stalls = {
	.handle[JFRPROF_RECORD_STALL] = write_stall,
	.configure = configure,
};

int stalls_install(struct recorder *recorder, struct error *error)
{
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
	if (recorder_add_feature(recorder, &stalls, recorder))
		return refuse(error, "out of memory");
	return 0;
}

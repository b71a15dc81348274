// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/message.h"
#include "recorder/core.h"

int recorder_add_feature(struct recorder *recorder, const struct feature *feature, void *state)
{
	struct installed_feature *installed = array_push(&recorder->features, MEM_RECORDER);

	if (installed && !dispatcher_add_handlers(&recorder->dispatcher, feature->handle, state)) {
		*installed = (struct installed_feature){ feature, state };
		return 0;
	}
	recorder->features.count -= !!installed;
	if (feature->destroy)
		feature->destroy(state);
	return -ENOMEM;
}

int recorder_set_command_variable(struct recorder *recorder, const char *name, const char *value)
{
	return command_set_variable(&recorder->command, name, value);
}

const struct recorder_options *recorder_options(const struct recorder *recorder)
{
	return &recorder->options;
}

struct jfr_settings *recorder_recorded_settings(struct recorder *recorder)
{
	return &recorder->recorded_settings;
}

const struct recorder_output *recorder_output(const struct recorder *recorder)
{
	return recorder->output;
}

struct jfr_writer *recorder_writer(const struct recorder *recorder)
{
	return recorder->writer;
}

const struct jfrprof_status *recorder_status(const struct recorder *recorder)
{
	return &recorder->source->status;
}

uint64_t recorder_now(const struct recorder *recorder)
{
	return recorder->source->status.out_now_ns;
}

bool recorder_is_ending(const struct recorder *recorder)
{
	return recorder->is_ending;
}

uint32_t recorder_session_id(const struct recorder *recorder)
{
	return recorder->source->session_id;
}

const char *recorder_source_name(const struct recorder *recorder)
{
	return recorder->source->operations->name;
}

bool recorder_can(const struct recorder *recorder, enum source_ability ability)
{
	return source_can(recorder->source, ability);
}

pid_t recorder_command_pid(const struct recorder *recorder)
{
	return recorder->command.pid;
}

int recorder_cgroup_fd(const struct recorder *recorder)
{
	return recorder->targets.cgroup_fd;
}

bool recorder_is_due(const struct recorder *recorder, enum jfr_event event)
{
	return recorder->periodic_is_due[event];
}

void recorder_for_each_thread(struct recorder *recorder,
			      void (*visit)(void *context, const struct thread *thread),
			      void *context)
{
	map_for_each(slot, &recorder->dispatcher.processes.threads)
	{
		const struct known_thread *known = slot->pointer;

		visit(context, &known->thread);
	}
}

int recorder_measure(struct recorder *recorder, struct jfrprof_measure *request)
{
	return source_call(recorder->source, measure, request);
}

int recorder_check_pages(struct recorder *recorder, struct jfrprof_check_pages *request)
{
	return source_call(recorder->source, check_pages, request);
}

void recorder_relabel_thread(struct recorder *recorder, const struct thread *thread,
			     const char *name, const char *process_name)
{
	struct thread *known = (struct thread *)thread;

	jfr_release(known->constant);
	known->constant =
		jfr_thread_get(recorder->writer, thread->tid, name, thread->pid, process_name);
}

/* The kernel need not walk a stack that the writer would leave out. */
static __u32 stackless_types(const struct jfr_settings *settings)
{
	const struct {
		enum jfrprof_record_type type;
		enum jfr_event event;
	} uses[] = {
		{ JFRPROF_RECORD_CPU_SAMPLE, jfr_settings_cpu_event(settings) },
		{ JFRPROF_RECORD_ALLOC, JFR_ALLOCATION_SAMPLE },
		{ JFRPROF_RECORD_ALLOC, JFR_OLD_OBJECT_SAMPLE },
		{ JFRPROF_RECORD_ALLOC, JFR_LIVE_ALLOCATION },
		{ JFRPROF_RECORD_FAULT, JFR_RESIDENT_PAGES },
		{ JFRPROF_RECORD_SCOPE, JFR_LATENCY },
		{ JFRPROF_RECORD_STALL, JFR_STALL },
		{ JFRPROF_RECORD_FATAL_SIGNAL, JFR_FATAL_SIGNAL },
	};
	__u32 wanted = 0, unwanted = 0;

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
		const struct jfr_event_settings *event = &settings->event[uses[i].event];

		if (!event->stack_trace)
			unwanted |= 1U << uses[i].type;
		else if (event->enabled)
			wanted |= 1U << uses[i].type;
	}
	return unwanted & ~wanted;
}

int recorder_reconfigure(struct recorder *recorder, struct error *error)
{
	struct jfrprof_config config = {
		.size = sizeof(config),
		.flags = recorder->options.no_kernel_frames ? 0 : JFRPROF_CONFIG_KERNEL_FRAMES,
		.stackless_types = stackless_types(&recorder->options.settings),
	};
	char period[JFR_VALUE_TEXT_SIZE];
	struct error cause;
	int err;

	call_features(recorder, configure, &config);
	err = source_configure(recorder->source, &config, &cause);
	if (err == -ERANGE)
		return refuse(error, "a CPU period of %s is out of range; %s",
			      jfr_format_duration(config.cpu_period_ns, period), cause.text);
	return err ? refuse(error, "%s", cause.text) : 0;
}

int recorder_watch(struct recorder *recorder, int fd, short events,
		   void (*ready)(void *context, int fd, short revents), void *context)
{
	return watches_set(&recorder->watches, fd, events, (struct watch){ ready, context });
}

void recorder_unwatch(struct recorder *recorder, int fd)
{
	watches_remove(&recorder->watches, fd);
}

void recorder_request_stop(struct recorder *recorder, const char *reason)
{
	recorder_stop_at(recorder, 0, reason);
}

void recorder_warn(struct recorder *recorder, const char *format, ...)
{
	struct error warning;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(warning.text, sizeof(warning.text), format, arguments);
	va_end(arguments);
	message("%s", warning.text);
	if (recorder->writer)
		jfr_write(recorder->writer, warning, .time = recorder_now(recorder),
			  .message = warning.text);
}

void recorder_count_lost(struct recorder *recorder, enum jfr_event event, const char *reason,
			 uint64_t count)
{
	losses_add(&recorder->losses, jfr_event_table[event].name, reason, count);
}

void recorder_count_thinned(struct recorder *recorder, const char *event, uint64_t count)
{
	losses_add(&recorder->losses, event, "thinned, but in the totals", count);
	recorder->losses.totals.other_events_lost -= count;
	recorder->losses.totals.events_thinned += count;
}

void recorder_count_lost_samples(struct recorder *recorder, uint64_t lost)
{
	recorder->losses.totals.samples_lost += lost;
}

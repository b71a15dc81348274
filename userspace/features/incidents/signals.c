// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdio.h>
#include <string.h>

#include "base/crash_signals.h"
#include "base/map.h"
#include "features/incidents/incidents.h"
#include "recorder/trouble.h"

#define SIGNAL_NAME_SIZE 24

struct signal_events {
	struct shares *shares;
	struct map
		handled; /* space id -> its last handled signal, an owned struct weighted_event */
};

static const char *name_of(int signal, char name[SIGNAL_NAME_SIZE])
{
	const char *abbreviation = sigabbrev_np(signal);

	if (abbreviation)
		snprintf(name, SIGNAL_NAME_SIZE, "SIG%s", abbreviation);
	else
		snprintf(name, SIGNAL_NAME_SIZE, "signal %d", signal);
	return name;
}

#define SIGNAL_FIELDS(event, buffer)                                                   \
	.time = event->time, .thread = event->thread, .stack = event->stack,           \
	.signal = event->signal.number, .name = name_of(event->signal.number, buffer), \
	.merged_count = event->count - 1, .code = event->signal.code,                  \
	.has_address = event->signal.has_address, .address = event->signal.address

static void write_fatal(struct jfr_writer *writer, const struct weighted_event *signal_event)
{
	char text[SIGNAL_NAME_SIZE];

	jfr_write(writer, fatal_signal, SIGNAL_FIELDS(signal_event, text));
}

static void write_handled(struct jfr_writer *writer, const struct weighted_event *signal_event)
{
	char text[SIGNAL_NAME_SIZE];

	jfr_write(writer, handled_fault, SIGNAL_FIELDS(signal_event, text));
}

/* A crash is the larger, and so outlasts a flood of kills. */
static struct weighted_event describe(const struct event *event)
{
	const struct jfrprof_fatal_signal_record *record = (const void *)event->record;
	const char *process = event->thread->process_name;
	uint64_t size = 1 + signal_is_crash(record->signal);

	return (struct weighted_event){
		.time = event->record->time_ns,
		.size = size,
		.count = 1,
		.total = size,
		.label = hash_combine(hash_bytes(process, strlen(process)), record->signal),
		.thread = event->thread->constant,
		.stack = event->stack,
		.signal = { record->signal, record->code,
			    added_field(record, flags) & JFRPROF_SIGNAL_HAS_ADDRESS,
			    added_field(record, address) },
	};
}

/* A process ends only once, so a flood of ends is its parent's. */
static void on_fatal_signal(void *state, const struct event *event)
{
	static const struct share_kind kind = { .id = SHARE_SIGNALS,
						.event = "jfrprof.FatalSignal",
						.plural = "fatal signals",
						.write = write_fatal };
	struct account account = account_of_parent(event->thread);
	struct weighted_event signal = describe(event);

	shares_offer(((struct signal_events *)state)->shares, &kind, &account, &signal);
}

static void forget(void *state, const struct event *event)
{
	struct signal_events *signals = state;
	struct weighted_event *last = map_get(&signals->handled, event->space_id);

	if (map_remove(&signals->handled, event->space_id))
		weighted_event_free(last);
}

/* Most handled signals are harmless, so one is written only once its process has failed. */
static void on_handled_signal(void *state, const struct event *event)
{
	struct signal_events *signals = state;
	struct weighted_event signal = describe(event), *copy = weighted_event_keep(&signal);

	forget(signals, event);
	if (copy && map_put(&signals->handled, event->space_id, copy))
		weighted_event_free(copy);
}

static void on_process_exit(void *state, const struct event *event)
{
	static const struct share_kind kind = { .id = SHARE_HANDLED_FAULTS,
						.event = "jfrprof.HandledFault",
						.plural = "handled faults",
						.is_detail = true,
						.write = write_handled };
	const struct jfrprof_process_exit_record *record = (const void *)event->record;
	struct signal_events *signals = state;
	struct recorder *recorder = shares_recorder(signals->shares);
	const struct weighted_event *last = map_get(&signals->handled, event->space_id);
	struct account account = account_of_parent(event->thread);

	if (!(record->flags & JFRPROF_EXIT_HANDLED_SIGNAL) ||
	    !recorder_exit_is_failure(recorder, event))
		return;
	if (last && !(record->flags & JFRPROF_EXIT_LAST_SIGNAL_UNSENT))
		shares_offer(signals->shares, &kind, &account, last);
	else
		recorder_count_lost(recorder, JFR_HANDLED_FAULT,
				    "its process handled too many, or memory was short", 1);
}

static void configure(void *state, struct jfrprof_config *config)
{
	const struct recorder *recorder = shares_recorder(((struct signal_events *)state)->shares);
	const struct jfr_event_settings *events = recorder_options(recorder)->settings.event;

	if (events[JFR_FATAL_SIGNAL].enabled)
		config->flags |= JFRPROF_CONFIG_EXITS;
	if (!events[JFR_HANDLED_FAULT].enabled || !events[JFR_HANDLED_FAULT].stack_trace)
		config->stackless_types |= 1U << JFRPROF_RECORD_HANDLED_SIGNAL;
}

static void destroy(void *state)
{
	struct signal_events *signals = state;

	map_for_each(slot, &signals->handled) weighted_event_free(slot->pointer);
	map_free(&signals->handled);
	mem_free(MEM_RECORDER, signals);
}

int signal_events_install(struct shares *shares, struct error *error)
{
	static const struct feature feature = {
		.handle = { [JFRPROF_RECORD_FATAL_SIGNAL] = on_fatal_signal,
			    [JFRPROF_RECORD_HANDLED_SIGNAL] = on_handled_signal,
			    [JFRPROF_RECORD_PROCESS_EXIT] = on_process_exit,
			    [JFRPROF_RECORD_SPACE_END] = forget },
		.configure = configure,
		.destroy = destroy,
	};
	struct signal_events *signals = mem_alloc(MEM_RECORDER, sizeof(*signals));

	if (signals)
		*signals = (struct signal_events){ shares, MAP_INIT(MEM_THREADS) };
	if (!signals || recorder_add_feature(shares_recorder(shares), &feature, signals))
		return refuse(error, "out of memory");
	return 0;
}

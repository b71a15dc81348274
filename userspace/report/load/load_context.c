// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads which recording a chunk belongs to, and the settings that its samples are weighed by. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "jfr/settings/value.h"
#include "report/load/loader.h"

void load_finish_recording(struct profile_loader *loader)
{
	struct facts *facts = facts_of(loader);

	if (!loader->recording.broken_off_ns)
		return;
	facts->broken_off++;
	facts->broken_off_ns = loader->recording.broken_off_ns;
	facts->backlog += loader->recording.backlog;
}

/* A separator, which has no length, may be the next recorder's, or older than a salvaged flush. */
static void note_ending(struct profile_loader *loader, const struct jfr_parsed_chunk *chunk)
{
	if (chunk->breaks_off && !loader->input_is_growing)
		loader->recording.broken_off_ns =
			chunk->duration_ns ? chunk->start_ns + chunk->duration_ns :
					     MAX(chunk->start_ns, loader->recording.broken_off_ns);
	else if (chunk->duration_ns || loader->input_is_growing)
		loader->recording.broken_off_ns = 0;
}

static void begin_recording(struct profile_loader *loader, uint64_t key)
{
	load_finish_recording(loader);
	facts_of(loader)->recordings++;
	facts_of(loader)->label_count = 0;
	loader->recording = (struct recording){ .key = key };
}

/*
 * Our chunks share their recording's tick origin. A JDK's drifts, but each of its chunks starts
 * where the one before ended.
 */
static bool continues_clock(const struct jfr_parsed_chunk *previous,
			    const struct jfr_parsed_chunk *chunk)
{
	return chunk->tick_origin_ns == previous->tick_origin_ns ||
	       chunk->start_ns == previous->start_ns + previous->duration_ns;
}

/*
 * The recorders that follow each other in a repository share its clock. Session ids tell them
 * apart, but start over at a reboot. The start alone would not do: it moves with the wall clock.
 */
static int notice_restart(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	struct recording *recording = &loader->recording;
	int64_t session = jfr_item_integer(event, "id");
	int64_t start_ns = jfr_item_time(event, "recordingStart"); /* in whole milliseconds */
	bool starts_here = jfr_item_time(event, "startTime") - start_ns < (int64_t)NSEC_PER_MSEC;

	if (recording->start_ns &&
	    (session != recording->session || (starts_here && start_ns != recording->start_ns)))
		begin_recording(loader, 0);
	facts_of(loader)->name = load_string(loader, event, "name");
	if (!recording->start_ns) {
		recording->session = session;
		recording->key = recording->start_ns = start_ns;
	}
	return 0;
}

static int identify_recording(struct profile_loader *loader, const struct jfr_parsed_chunk *chunk)
{
	static const struct jfr_subscription recorder = { "jdk.ActiveRecording", notice_restart };

	if (!facts_of(loader)->recordings || !continues_clock(&loader->chunk, chunk))
		begin_recording(loader, chunk->tick_origin_ns);
	loader->chunk = *chunk;
	/* A JVM lists all of its recordings in each chunk. */
	if (!jfr_parser_count(loader->parser, "jfrprof.RecordingInfo"))
		return 0;
	return jfr_parser_walk(loader->parser, &recorder, 1, loader);
}

static int load_recording_info(void *loader, const struct jfr_item *event)
{
	char version[SHORT_TEXT], recorder[2 * SHORT_TEXT];
	struct facts *facts = facts_of(loader);

	facts->from_perf_events =
		!strcmp(jfr_item_string(event, "source", version, sizeof(version)), "perf");
	snprintf(recorder, sizeof(recorder), "jfrprof %s",
		 jfr_item_string(event, "version", version, sizeof(version)));
	facts->recorder = catalog_add_string(((struct profile_loader *)loader)->catalog, recorder);
	facts->target = load_string(loader, event, "target");
	facts->host = load_string(loader, event, "host");
	facts->kernel = load_string(loader, event, "kernel");
	return 0;
}

static int load_label(void *loader, const struct jfr_item *event)
{
	struct recording_label label = { load_string(loader, event, "key"),
					 load_string(loader, event, "value") };
	struct facts *facts = facts_of(loader);
	size_t i = 0;

	while (i < facts->label_count && facts->labels[i].key != label.key)
		i++;
	if (i == FACTS_MAX_LABELS)
		return 0;
	facts->labels[i] = label;
	facts->label_count = MAX(facts->label_count, i + 1);
	return 0;
}

static int load_jvm_info(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;

	loader->recording.pid = jfr_item_integer(event, "pid");
	facts_of(loader)->from_jvm = true;
	facts_of(loader)->recorder = load_string(loader, event, "jvmName");
	facts_of(loader)->target = load_string(loader, event, "javaArguments");
	return 0;
}

/* VIEW_COUNT for an event that fills none. */
static enum view view_filled_by(const char *event_name)
{
	static const struct {
		const char *name;
		enum view view;
	} events[] = {
		{ "jdk.ExecutionSample", VIEW_CPU },
		{ "jdk.CPUTimeSample", VIEW_CPU },
		{ "jdk.ObjectAllocationSample", VIEW_ALLOC },
		{ "jfrprof.LiveAllocation", VIEW_LEAKS },
		{ "jdk.OldObjectSample", VIEW_LEAKS },
		{ "jfrprof.ResidentPages", VIEW_RESIDENT },
		{ "jfrprof.Latency", VIEW_LATENCY },
		{ "jfrprof.Stall", VIEW_STALLS },
		{ "jfrprof.ShortWait", VIEW_WALL },
		{ "jdk.JavaMonitorEnter", VIEW_STALLS },
		{ "jdk.JavaMonitorWait", VIEW_STALLS },
		{ "jdk.ThreadPark", VIEW_STALLS },
		{ "jdk.ThreadSleep", VIEW_STALLS },
		{ "jdk.NativeMemoryUsage", VIEW_MEMORY },
	};

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (!strcmp(event_name, events[i].name))
			return events[i].view;
	return VIEW_COUNT;
}

/* Leaks are found among the sampled allocations. */
static void note_interval(struct facts *facts, enum view view, const char *text)
{
	struct error ignored;
	uint64_t bytes;

	if (jfr_parse_size(text, &bytes, &ignored))
		return;
	facts->interval_bytes[view] = bytes;
	if (view == VIEW_ALLOC)
		facts->interval_bytes[VIEW_LEAKS] = bytes;
}

/* A rate merges samples only in a part of a second that has had its share of them. */
static void note_allocation_rate(struct profile_loader *loader, const char *text)
{
	const double window_ns = NSEC_PER_SEC / 5, most_in_window = 1024;
	struct error ignored;
	struct jfr_pace rate;

	if (jfr_parse_pace(text, &rate, &ignored) || rate.kind != JFR_PACE_RATE || !rate.ns)
		return;
	loader->recording.merges_allocations |=
		jfr_parser_count(loader->parser, "jdk.ObjectAllocationSample") + 1 >
		MIN(window_ns * rate.count / rate.ns, most_in_window);
}

static void note_async_setting(struct async_settings *async, const char *name, const char *value)
{
	static const char *const clocks[] = { "", "cpu", "wall", "itimer", "ctimer", "cpu-clock" };
	uint64_t number = MIN(strtoull(value, NULL, 10), 1000 * NSEC_PER_SEC);

	if (!strcmp(name, "event")) {
		async->is_known = async->counts_events = true;
		async->samples_wall = !strcmp(value, "wall");
		for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
			async->counts_events &= strcmp(value, clocks[i]) != 0;
	} else if (!strcmp(name, "interval")) {
		async->interval_ns = number;
	} else if (!strcmp(name, "wall")) {
		async->wall_ns = number ?: 50 * NSEC_PER_MSEC;
	} else if (!strcmp(name, "nativemem")) {
		async->malloc_bytes = number;
	}
}

static int load_setting(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	const char *type = jfr_parser_type_name(loader->parser, jfr_item_integer(event, "id"));
	enum view view = view_filled_by(type);
	char name[SHORT_TEXT], value[SHORT_TEXT];
	struct error ignored;
	struct jfr_pace pace;

	jfr_item_string(event, "name", name, sizeof(name));
	jfr_item_string(event, "value", value, sizeof(value));
	note_async_setting(&loader->recording.async, name, value);
	if (view == VIEW_COUNT)
		return 0;
	if (!strcmp(name, "enabled") && !strcmp(value, "true"))
		facts_of(loader)->enabled[view] = true;
	if (!strcmp(name, "stackTrace") && !strcmp(value, "false"))
		facts_of(loader)->stacks_off[view] = true;
	if (view != VIEW_CPU && strcasestr(name, "interval"))
		note_interval(facts_of(loader), view, value);
	if (view == VIEW_ALLOC && strcasestr(name, "interval"))
		jfr_parse_size(value, &loader->recording.alloc_interval_bytes, &ignored);
	if (view == VIEW_ALLOC && !strcmp(name, "throttle"))
		note_allocation_rate(loader, value);
	if (view != VIEW_CPU || jfr_parse_pace(value, &pace, &ignored) ||
	    pace.kind != JFR_PACE_PERIOD || !pace.ns)
		return 0;
	if (!strcmp(name, "period"))
		loader->recording.execution_period_ns = pace.ns;
	else if (!strcmp(name, "throttle"))
		loader->recording.cpu_time_setting_ns = pace.ns;
	return 0;
}

/* Where the throttle is a rate, the period is what a sample taken on time carries. */
static int load_sampling_period(void *context, const struct jfr_item *event)
{
	struct profile_loader *loader = context;
	uint64_t *shortest_ns = &loader->recording.shortest_sample_ns;
	uint64_t period_ns = jfr_item_span(event, "samplingPeriod");

	if (period_ns && (!*shortest_ns || period_ns < *shortest_ns))
		*shortest_ns = period_ns;
	return 0;
}

int load_context(struct profile_loader *loader, const struct jfr_parsed_chunk *chunk)
{
	static const struct jfr_subscription subscriptions[] = {
		{ "jfrprof.RecordingInfo", load_recording_info },
		{ "jfrprof.Label", load_label },
		{ "jdk.JVMInformation", load_jvm_info },
		{ "jdk.ActiveSetting", load_setting },
		{ "jdk.CPUTimeSample", load_sampling_period },
	};
	int err = identify_recording(loader, chunk) ?:
			  stack_loader_begin_chunk(&loader->stacks, loader->parser);

	if (err)
		return err;
	note_ending(loader, chunk);
	loader->recording.uses_cpu_time |=
		jfr_parser_count(loader->parser, "jdk.CPUTimeSample") > 0;
	return jfr_parser_walk(loader->parser, subscriptions, ARRAY_SIZE(subscriptions), loader);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/context/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/memory.h"
#include "features/context/proc_stat.h"
#include "recorder/feature.h"

struct machine_context {
	struct recorder *recorder;
	char os[sizeof(struct utsname)];
	char model[128];
	struct jfr_cpu_information cpu;
};

/* The value on a line of /proc/cpuinfo, if the line has this key. */
static const char *value_of(const char *line, const char *key)
{
	const char *colon = strchr(line, ':');

	return colon && !strncmp(line, key, strlen(key)) ? colon + 1 + strspn(colon + 1, " ") :
							   NULL;
}

/* Only the first CPU is read, since the kernel takes long over each. Sockets are taken as alike. */
static void read_processors(struct machine_context *context)
{
	long threads = sysconf(_SC_NPROCESSORS_ONLN), threads_per_socket = 1, cores_per_socket = 1;
	FILE *file = fopen("/proc/cpuinfo", "re");
	const char *value;
	char line[256];

	while (file && fgets(line, sizeof(line), file) && !value_of(line, "flags")) {
		line[strcspn(line, "\n")] = '\0';
		if ((value = value_of(line, "model name")))
			snprintf(context->model, sizeof(context->model), "%s", value);
		else if ((value = value_of(line, "siblings")))
			threads_per_socket = strtol(value, NULL, 10);
		else if ((value = value_of(line, "cpu cores")))
			cores_per_socket = strtol(value, NULL, 10);
	}
	if (file)
		fclose(file);
	context->cpu.cpu = context->cpu.description = context->model;
	context->cpu.threads = threads;
	context->cpu.sockets = howmany(threads, MAX(threads_per_socket, 1));
	context->cpu.cores = MIN(context->cpu.sockets * cores_per_socket, threads);
}

static void write_event(struct machine_context *context, struct jfr_writer *writer,
			enum jfr_event event, uint64_t now)
{
	uint64_t total, available;

	context->cpu.time = now;
	if (event == JFR_OS_INFORMATION)
		jfr_write(writer, os_information, .time = now, .version = context->os);
	else if (event == JFR_CPU_INFORMATION)
		jfr_write_event(writer, event, &context->cpu);
	else if (proc_read_memory(&total, &available))
		jfr_write(writer, physical_memory, .time = now, .total = total,
			  .used = total - available);
}

static const enum jfr_event events[] = { JFR_OS_INFORMATION, JFR_CPU_INFORMATION,
					 JFR_PHYSICAL_MEMORY };

static bool has_own_period(const struct machine_context *context, enum jfr_event event)
{
	return recorder_options(context->recorder)->settings.event[event].period.kind ==
	       JFR_PACE_PERIOD;
}

static void chunk_begun(void *context, struct jfr_writer *writer, uint64_t now)
{
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (!has_own_period(context, events[i]))
			write_event(context, writer, events[i], now);
}

static void tick(void *state)
{
	struct machine_context *context = state;
	struct recorder *recorder = context->recorder;

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (has_own_period(context, events[i]) && recorder_is_due(recorder, events[i]))
			write_event(context, recorder_writer(recorder), events[i],
				    recorder_now(recorder));
}

static void destroy(void *context)
{
	mem_free(MEM_RECORDER, context);
}

static const struct feature feature = { .chunk_begun = chunk_begun,
					.tick = tick,
					.destroy = destroy };

int machine_context_install(struct recorder *recorder, struct error *error)
{
	struct machine_context *context = mem_calloc(MEM_RECORDER, 1, sizeof(*context));
	struct utsname names;

	if (!context)
		return refuse(error, "out of memory");
	context->recorder = recorder;
	if (!uname(&names))
		snprintf(context->os, sizeof(context->os), "%s %s %s %s", names.sysname,
			 names.release, names.version, names.machine);
	read_processors(context);
	return recorder_add_feature(recorder, &feature, context) ? refuse(error, "out of memory") :
								   0;
}

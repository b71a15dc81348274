// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/source_choice.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "source/module.h"
#include "source/perf/perf.h"

#define LIST_SIZE 256

/* What each event takes of a source, and what a user calls it. */
static const struct need {
	enum source_ability ability;
	enum jfr_event event;
	const char *name;
	bool is_detail; /* not worth a place in the line about the module */
} needs[] = {
	{ SOURCE_STALLS, JFR_STALL, "stalls", false },
	{ SOURCE_RESIDENT, JFR_RESIDENT_PAGES, "resident memory", false },
	{ SOURCE_ALLOCATIONS, JFR_OLD_OBJECT_SAMPLE, "leaks", false },
	{ SOURCE_ALLOCATIONS, JFR_LIVE_ALLOCATION, "leaks", false },
	{ SOURCE_ALLOCATIONS, JFR_ALLOCATION_SAMPLE, "allocations", false },
	{ SOURCE_SCOPES, JFR_LATENCY, "scopes", false },
	{ SOURCE_WAKERS, JFR_WAKEUP, "wakers", false },
	{ SOURCE_TITLES, JFR_PROCESS_TITLE, "process titles", true },
	{ SOURCE_SIGNALS, JFR_FATAL_SIGNAL, "crash stacks", false },
	{ SOURCE_THREADS, JFR_DEADLOCK, "deadlocks", false },
	{ SOURCE_THREADS, JFR_HANDLED_FAULT, "handled faults", true },
};

static void add_to_list(char list[LIST_SIZE], const char *name)
{
	size_t length = strlen(list);

	if (!strstr(list, name))
		snprintf(list + length, LIST_SIZE - length, "%s%s", length ? ", " : "", name);
}

static int refuse_demand(const struct source *source, enum source_ability ability, const char *name,
			 struct error *error)
{
	if (ability == SOURCE_SIGNALS)
		return refuse(error,
			      "perf events cannot record %s here; that takes root, and tracefs "
			      "mounted on /sys/kernel/tracing",
			      name);
	if (ability == SOURCE_OOM_KILLS)
		return refuse(error,
			      "perf events cannot record %s here; that takes the right to read "
			      "/dev/kmsg, as with sudo, outside any container",
			      name);
	if (source->operations->abilities & ability)
		return refuse(error,
			      "this user cannot record %s through perf events; run it with sudo",
			      name);
	return refuse(
		error,
		"perf events cannot record %s; that takes the module, and 'jfrprof doctor' says how to get it",
		name);
}

static int fit_settings(struct recorder_options *options, const struct source *source,
			struct source_notes *notes, struct error *error)
{
	char left_out[LIST_SIZE] = "";
	struct jfr_settings usual;

	if (options->demands_oom_kills && !source_can(source, SOURCE_OOM_KILLS))
		return refuse_demand(source, SOURCE_OOM_KILLS, "OOM kills (--dump-on oom)", error);
	if (options->target.kind >= TARGET_CGROUP && !source_can(source, SOURCE_WHOLE_CPUS))
		return refuse_demand(source, SOURCE_WHOLE_CPUS, "a cgroup or the whole machine",
				     error);
	jfr_settings_init(&usual, JFR_PRESET_DEFAULT);
	for (const struct need *need = needs; need < needs + ARRAY_SIZE(needs); need++) {
		if (source_can(source, need->ability) ||
		    !jfr_settings_wants(&options->settings, need->event))
			continue;
		if (options->demanded.event[need->event].enabled)
			return refuse_demand(source, need->ability, need->name, error);
		if (!usual.event[need->event].enabled)
			add_to_list(left_out, need->name);
		options->settings.event[need->event].enabled = false;
	}
	if (*left_out)
		refuse(&notes->left_out,
		       "leaving out what the settings ask for but perf events cannot record here: %s",
		       left_out);
	return 0;
}

static void note_fallback(const struct source *source, int module_err, struct source_notes *notes)
{
	char missing[LIST_SIZE] = "";

	if (!source_can(source, SOURCE_KERNEL_TIME))
		add_to_list(missing, "time in the kernel");
	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		if (!source_can(source, needs[i].ability) && !needs[i].is_detail)
			add_to_list(missing, needs[i].name);
	refuse(&notes->fallback,
	       "using perf events, since %s; the module would add %s and deeper stacks",
	       module_err == -ENODEV ? "there is no " JFRPROF_DEVICE :
				       "this user may not use the module",
	       missing);
}

static int open_either(const struct recorder_options *options, struct source **source,
		       struct source_notes *notes, struct error *error)
{
	int module_err = module_source.open(source, options->name, error);
	struct error of_module = *error, of_perf;

	/* A module that is there for this user, but fails, is a fault to mend and not to hide. */
	if (module_err != -ENODEV && module_err != -EPERM)
		return module_err;
	if (perf_source.open(source, options->name, &of_perf))
		return refuse(error, "%s. Without the module, %s", of_module.text, of_perf.text);
	note_fallback(*source, module_err, notes);
	return 0;
}

int source_choose(struct recorder_options *options, struct source **source,
		  struct source_notes *notes, struct error *error)
{
	int err;

	if (options->source == SOURCE_CHOICE_AUTO)
		err = open_either(options, source, notes, error);
	else if (options->source == SOURCE_CHOICE_MODULE)
		err = module_source.open(source, options->name, error);
	else
		err = perf_source.open(source, options->name, error);
	return err ?: fit_settings(options, *source, notes, error);
}

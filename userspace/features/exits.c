// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/exits.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "recorder/feature.h"

static void configure(void *recorder, struct jfrprof_config *config)
{
	(void)recorder;
	config->flags |= JFRPROF_CONFIG_EXITS;
}

static void on_process_exit(void *recorder, const struct event *event)
{
	const struct jfrprof_process_exit_record *record = (const void *)event->record;
	const struct thread *thread = event->thread;

	if (!thread)
		return;
	jfr_write(recorder_writer(recorder), process_exit, .time = record->header.time_ns,
		  .thread = thread->constant, .pid = thread->pid, .name = thread->process_name,
		  .status = WIFEXITED(record->status) ? WEXITSTATUS(record->status) : 0,
		  .signal = WIFSIGNALED(record->status) ? WTERMSIG(record->status) : 0,
		  .oom_killed = record->flags & JFRPROF_EXIT_OOM_KILLED);
}

static void on_fatal_signal(void *recorder, const struct event *event)
{
	const struct jfrprof_fatal_signal_record *record = (const void *)event->record;
	const char *abbreviation = sigabbrev_np((int)record->signal);
	char name[24];

	if (abbreviation)
		snprintf(name, sizeof(name), "SIG%s", abbreviation);
	else
		snprintf(name, sizeof(name), "signal %u", record->signal);
	jfr_write(recorder_writer(recorder), fatal_signal, .time = record->header.time_ns,
		  .thread = event->thread ? event->thread->constant : NULL, .stack = event->stack,
		  .signal = record->signal, .name = name);
}

static const struct feature exits = {
	.handle = { [JFRPROF_RECORD_PROCESS_EXIT] = on_process_exit,
		    [JFRPROF_RECORD_FATAL_SIGNAL] = on_fatal_signal },
	.configure = configure,
};

int exits_install(struct recorder *recorder, struct error *error)
{
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;

	if (!jfr_settings_wants(settings, JFR_PROCESS_EXIT) &&
	    !jfr_settings_wants(settings, JFR_FATAL_SIGNAL))
		return 0;
	return recorder_add_feature(recorder, &exits, recorder) ? refuse(error, "out of memory") :
								  0;
}

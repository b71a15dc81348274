// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/scopes.h"

#include <string.h>

static void configure(void *recorder, struct jfrprof_config *config)
{
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;

	config->flags |= JFRPROF_CONFIG_SCOPES;
	config->scope_threshold_ns = settings->event[JFR_LATENCY].threshold_ns;
}

static void handle_scope(void *recorder, const struct event *event)
{
	const struct jfrprof_scope_record *scope = (const void *)event->record;
	char name[sizeof(scope->name)];

	*(char *)mempcpy(name, scope->name, sizeof(name) - 1) = '\0';
	jfr_write(recorder_writer(recorder), latency, .time = scope->start_ns,
		  .duration = scope->duration_ns, .thread = event->thread->constant,
		  .stack = event->stack, .name = name);
}

int scopes_install(struct recorder *recorder, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_SCOPE] = handle_scope,
		.configure = configure,
	};

	if (jfr_settings_wants(&recorder_options(recorder)->settings, JFR_LATENCY) &&
	    recorder_add_feature(recorder, &feature, recorder))
		return refuse(error, "cannot record scopes: out of memory");
	return 0;
}

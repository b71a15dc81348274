// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/scopes.h"

#include <string.h>

#include "base/hash.h"

static const struct jfr_event_settings *settings_of(const struct shares *shares)
{
	return &recorder_options(shares_recorder(shares))->settings.event[JFR_LATENCY];
}

static void configure(void *shares, struct jfrprof_config *config)
{
	config->flags |= JFRPROF_CONFIG_SCOPES;
	config->scope_threshold_ns = settings_of(shares)->threshold_ns;
	config->unthinned_scopes = jfr_pace_per_second(&settings_of(shares)->throttle);
}

static void write_scope(struct jfr_writer *writer, const struct weighted_event *scope)
{
	bool is_mixed = scope->label == ONE_OFF_LABEL && scope->count > 1;

	jfr_write(writer, latency, .time = scope->time, .duration = scope->size,
		  .thread = scope->thread, .stack = scope->stack,
		  .name = is_mixed ? "[other names]" : scope->scope_name,
		  .merged_count = scope->count - 1, .merged_duration = scope->total - scope->size);
}

static const struct share_kind kind = {
	.id = SHARE_SCOPES, .event = "jfrprof.Latency", .plural = "scopes", .write = write_scope
};

static void handle_scope(void *shares, const struct event *event)
{
	const struct jfrprof_scope_record *record = (const void *)event->record;
	struct account account = account_of(event);
	size_t length = strnlen(record->name, sizeof(record->name) - 1);
	struct weighted_event scope = {
		.time = record->start_ns,
		.size = record->duration_ns,
		.count = 1 + added_field(record, nr_thinned),
		.label = hash_bytes(record->name, length),
		.thread = event->thread->constant,
		.stack = event->stack,
		.scope_name = "",
	};

	scope.total = scope.size * scope.count;
	memcpy(scope.scope_name, record->name, length);
	if (settings_of(shares)->throttle.kind == JFR_PACE_OFF)
		write_scope(recorder_writer(shares_recorder(shares)), &scope);
	else
		shares_offer(shares, &kind, &account, &scope);
}

int scopes_install(struct shares *shares, struct error *error)
{
	static const struct feature feature = {
		.handle[JFRPROF_RECORD_SCOPE] = handle_scope,
		.configure = configure,
	};
	struct recorder *recorder = shares_recorder(shares);

	if (jfr_settings_wants(&recorder_options(recorder)->settings, JFR_LATENCY) &&
	    recorder_add_feature(recorder, &feature, shares))
		return refuse(error, "cannot record scopes: out of memory");
	return 0;
}

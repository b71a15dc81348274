// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/session_text.h"

#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <time.h>

#include "base/escape.h"
#include "base/macros.h"
#include "features/context/proc_stat.h"
#include "jfr/settings/value.h"
#include "source/loss_counters.h"

#define STAMP_SIZE 32

static const char *const notice_names[] = {
	[JFRPROF_CMD_STARTED] = "start", [JFRPROF_CMD_STOPPED] = "stop", [JFRPROF_CMD_LOSS] = "loss"
};

static const char *const target_names[] = { "none", "processes", "cgroup", "all" };

static const char *const memory_names[JFRPROF_NR_MEMORY_KINDS] = {
	[JFRPROF_MEMORY_SESSION] = "session", [JFRPROF_MEMORY_RINGS] = "rings",
	[JFRPROF_MEMORY_THREADS] = "threads", [JFRPROF_MEMORY_MAPPINGS] = "mappings",
	[JFRPROF_MEMORY_TABLES] = "tables",
};

static uint64_t count_of(const struct session_info *session, enum jfrprof_counter counter)
{
	return session->status.out_counters[counter];
}

static const char *notice_name(const struct session_info *session)
{
	return session->command < ARRAY_SIZE(notice_names) ? notice_names[session->command] : NULL;
}

static const char *target_name(const struct session_info *session)
{
	return session->target_kind < ARRAY_SIZE(target_names) ?
		       target_names[session->target_kind] :
		       "unknown";
}

static const char *source_name(const struct session_info *session)
{
	return session->is_on_perf_events ? "perf" : "module";
}

static char *stamp_now(char stamp[STAMP_SIZE])
{
	time_t now = time(NULL);
	struct tm local;

	strftime(stamp, STAMP_SIZE, "%FT%T%z", localtime_r(&now, &local));
	return stamp;
}

static const char *owner_name(const struct session_info *session)
{
	/* cppcheck-suppress getpwuidCalled ; these commands have one thread */
	const struct passwd *user = getpwuid(session->owner_uid);

	return user ? user->pw_name : "";
}

static uint64_t recorder_resident_bytes(const struct session_info *session)
{
	return proc_read_resident(session->owner_pid);
}

static void print_name(const char *name)
{
	char text[ESCAPED_SIZE(PATH_MAX)];

	escape_text(text, sizeof(text), name, KEEP_ALL_PLANES);
	fputs(text, stdout);
}

static void print_pids(const struct session_info *session, const char *separator)
{
	for (unsigned int i = 0; i < session->nr_pids; i++)
		printf("%s%u", i ? separator : "", session->pids[i]);
}

static void print_target(const struct session_info *session)
{
	fputs(target_name(session), stdout);
	if (session->nr_pids || *session->cgroup)
		putchar(' ');
	print_pids(session, ",");
	print_name(session->cgroup);
}

static void print_settings(const struct jfrprof_config *config)
{
	char text[JFR_VALUE_TEXT_SIZE];

	printf("cpu %s",
	       config->cpu_period_ns ? jfr_format_duration(config->cpu_period_ns, text) : "off");
	printf(", alloc %s", config->alloc_interval_bytes ?
				     jfr_format_size(config->alloc_interval_bytes, text) :
				     "off");
	printf(", leaks %s", config->flags & JFRPROF_CONFIG_FREES ? "on" : "off");
	printf(", resident %s", config->resident_interval_bytes ?
					jfr_format_size(config->resident_interval_bytes, text) :
					"off");
	printf(", stalls %s", config->stall_threshold_ns ?
				      jfr_format_duration(config->stall_threshold_ns, text) :
				      "off");
	printf(", scopes %s", config->flags & JFRPROF_CONFIG_SCOPES ?
				      jfr_format_duration(config->scope_threshold_ns, text) :
				      "off");
}

static void print_losses(const struct session_info *session)
{
	const char *separator = "";

	for (size_t i = 0; i < nr_loss_counters; i++) {
		if (!count_of(session, loss_counters[i].counter))
			continue;
		printf("%s%" PRIu64 " %s", separator, count_of(session, loss_counters[i].counter),
		       loss_counters[i].name);
		separator = ", ";
	}
	if (!*separator)
		fputs("nothing", stdout);
}

static void print_memory(const struct session_info *session)
{
	printf("recorder %" PRIu64 " KiB resident; in the kernel:",
	       recorder_resident_bytes(session) >> 10);
	for (int kind = 0; kind < JFRPROF_NR_MEMORY_KINDS; kind++)
		printf("\n            %-8s %8llu KiB, peak %llu KiB", memory_names[kind],
		       howmany(session->status.out_memory_bytes[kind], 1024),
		       howmany(session->status.out_memory_peak_bytes[kind], 1024));
}

void print_session(const struct session_info *session)
{
	print_name(*session->name ? session->name : "(unnamed)");
	printf(": session %u, %s for %llu s\n  owner     ", session->id,
	       session->stopped ? "stopped, open" : "recording", session->age_ns / NSEC_PER_SEC);
	print_name(owner_name(session));
	printf(" (uid %u), pid %u\n  targets   ", session->owner_uid, session->owner_pid);
	print_target(session);
	printf("; threads: %u\n  settings  ", session->status.out_nr_threads);
	print_settings(&session->config);
	printf("\n  source    %s", source_name(session));
	printf("\n  samples   %" PRIu64 "\n  lost      ", count_of(session, JFRPROF_COUNT_SAMPLES));
	print_losses(session);
	fputs("\n  memory    ", stdout);
	print_memory(session);
	putchar('\n');
}

void print_session_notice(const struct session_info *session)
{
	char stamp[STAMP_SIZE];

	printf("%s %-5s ", stamp_now(stamp), notice_name(session) ?: "other");
	print_name(*session->name ? session->name : "(unnamed)");
	printf(" (session %u, pid %u): ", session->id, session->owner_pid);
	if (session->command == JFRPROF_CMD_STARTED) {
		print_target(session);
		fputs("; ", stdout);
		print_settings(&session->config);
	} else {
		printf("%" PRIu64 " samples, dropped ", count_of(session, JFRPROF_COUNT_SAMPLES));
		print_losses(session);
	}
	putchar('\n');
}

static void print_json_string(const char *before, const char *value)
{
	char text[ESCAPED_SIZE(PATH_MAX)];

	escape_text(text, sizeof(text), value, KEEP_ALL_PLANES);
	fputs(before, stdout);
	escape_json(text, stdout);
}

static const char *json_bool(bool value)
{
	return value ? "true" : "false";
}

static void print_json_settings(const struct jfrprof_config *config)
{
	printf(", \"settings\": {\"cpu_period_ns\": %llu, \"alloc_interval_bytes\": %llu, \"leaks\": %s",
	       config->cpu_period_ns, config->alloc_interval_bytes,
	       json_bool(config->flags & JFRPROF_CONFIG_FREES));
	printf(", \"resident_interval_bytes\": %llu", config->resident_interval_bytes);
	printf(", \"stall_threshold_ns\": %llu, \"stalls_per_second\": %u",
	       config->stall_threshold_ns, config->stalls_per_second);
	printf(", \"scopes\": %s, \"scope_threshold_ns\": %llu, \"kernel_frames\": %s}",
	       json_bool(config->flags & JFRPROF_CONFIG_SCOPES), config->scope_threshold_ns,
	       json_bool(config->out_flags & JFRPROF_CONFIG_KERNEL_FRAMES));
}

static void print_json_figures(const struct session_info *session)
{
	printf(", \"samples\": %" PRIu64 ", \"lost\": {", count_of(session, JFRPROF_COUNT_SAMPLES));
	for (size_t i = 0; i < nr_loss_counters; i++)
		printf("%s\"%s\": %" PRIu64, i ? ", " : "", loss_counters[i].name,
		       count_of(session, loss_counters[i].counter));
	printf("}, \"memory\": {\"recorder_resident_bytes\": %" PRIu64 ", \"kernel\": {",
	       recorder_resident_bytes(session));
	for (int kind = 0; kind < JFRPROF_NR_MEMORY_KINDS; kind++)
		printf("%s\"%s\": {\"bytes\": %llu, \"peak_bytes\": %llu}", kind ? ", " : "",
		       memory_names[kind], session->status.out_memory_bytes[kind],
		       session->status.out_memory_peak_bytes[kind]);
	fputs("}}", stdout);
}

void print_session_json(const struct session_info *session)
{
	char stamp[STAMP_SIZE];

	putchar('{');
	if (notice_name(session))
		printf("\"event\": \"%s\", \"time\": \"%s\", ", notice_name(session),
		       stamp_now(stamp));
	printf("\"id\": %u", session->id);
	print_json_string(", \"name\": ", session->name);
	printf(", \"source\": \"%s\"", source_name(session));
	printf(", \"stopped\": %s, \"age_ns\": %" PRIu64, json_bool(session->stopped),
	       session->age_ns);
	print_json_string(", \"owner\": {\"user\": ", owner_name(session));
	printf(", \"uid\": %u, \"pid\": %u}", session->owner_uid, session->owner_pid);
	printf(", \"targets\": {\"kind\": \"%s\", \"pids\": [", target_name(session));
	print_pids(session, ", ");
	print_json_string("], \"cgroup\": ", session->cgroup);
	printf(", \"threads\": %u}", session->status.out_nr_threads);
	print_json_settings(&session->config);
	print_json_figures(session);
	putchar('}');
}

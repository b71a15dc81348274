// SPDX-License-Identifier: GPL-2.0-or-later
/* Findings for programs. docs/waits.md lists the members. */
#include <inttypes.h>

#include "base/escape.h"
#include "report/formats/explanation.h"

static void write_string(const char *key, const char *value, FILE *out)
{
	fprintf(out, ", \"%s\": ", key);
	escape_json(value, out);
}

/* Opens an object. */
static void write_thread(const struct profile *profile, uint32_t id, FILE *out)
{
	const struct catalog_thread *thread = catalog_thread(profile->catalog, id);
	const char *title = history_title(&profile->history, profile->catalog, id);

	fputs("{\"thread\": ", out);
	escape_json(catalog_string(profile->catalog, thread->name), out);
	fprintf(out, ", \"tid\": %u, \"pid\": %u", thread->tid, thread->pid);
	write_string("process",
		     *title ? title : catalog_string(profile->catalog, thread->process_name), out);
}

static void write_other_thread(const struct profile *profile, const char *key, uint32_t id,
			       FILE *out)
{
	if (!id)
		return;
	fprintf(out, ", \"%s\": ", key);
	write_thread(profile, id, out);
	fputc('}', out);
}

static void write_stack(const struct catalog *catalog, const char *key, uint32_t id,
			uint32_t first_frame, FILE *out)
{
	fprintf(out, ", \"%s\": [", key);
	for (uint32_t i = first_frame; id && i < catalog_stack(catalog, id)->depth; i++) {
		fputs(i > first_frame ? ", " : "", out);
		escape_json(
			catalog_function_name(catalog, catalog_stack(catalog, id)->functions[i]),
			out);
	}
	fputc(']', out);
}

/* Opens an object. */
static void write_wait(const struct profile *profile, const struct wait *wait, FILE *out)
{
	write_thread(profile, wait->thread, out);
	fprintf(out, ", \"start_ns\": %" PRId64 ", \"duration_ns\": %" PRId64, wait->start_ns,
		wait_length(wait));
	write_string(wait->sort == SORT_SCOPE ? "scope" : "wait",
		     catalog_string(profile->catalog, wait->label), out);
	if (wait->sort == SORT_SERIES)
		fputs(", \"series\": true", out);
	if (wait->is_ongoing)
		fputs(", \"ongoing\": true", out);
	if (wait_is_idle(wait))
		fputs(", \"idle\": true", out);
	if (wait->lock)
		fprintf(out, ", \"lock\": \"0x%" PRIx64 "\"", wait->lock);
	write_other_thread(profile, "holder", wait->holder, out);
	write_other_thread(profile, "waker", wait->waker, out);
	write_stack(profile->catalog, "stack", wait->stack, 0, out);
	if (wait->waker_stack)
		write_stack(profile->catalog, "waker_stack", wait->waker_stack, 0, out);
}

static void write_cause(const struct profile *profile, const struct cause *cause, FILE *out)
{
	write_thread(profile, cause->thread, out);
	write_string("kind", cause_kind_names[cause->kind], out);
	fprintf(out, ", \"ns\": %" PRIu64, cause->ns);
	if (cause->wait_kind)
		write_string("wait", wait_kinds[cause->wait_kind].name, out);
	write_stack(profile->catalog, "stack", cause->stack, cause->first_frame, out);
	fputc('}', out);
}

static void write_finding(const struct profile *profile, const struct finding *finding, FILE *out)
{
	write_wait(profile, &finding->subject, out);
	fprintf(out, ",\n  \"unexplained_ns\": %" PRIu64 ",\n  \"causes\": [",
		finding->unexplained_ns);
	for (size_t i = 0; i < finding->causes.count; i++) {
		fputs(i ? ",\n    " : "\n    ", out);
		write_cause(profile, &finding->causes.items[i], out);
	}
	fputs("],\n  \"chain\": [", out);
	for (size_t i = 0; i < finding->chain.count; i++) {
		fputs(i ? ",\n    " : "\n    ", out);
		write_wait(profile, &finding->chain.items[i], out);
		fputc('}', out);
	}
	fputs("]}", out);
}

int explanation_write_json(const struct profile *profile, const struct findings *findings,
			   FILE *out)
{
	fputc('[', out);
	for (size_t i = 0; i < findings->list.count; i++) {
		fputs(i ? ",\n " : "", out);
		write_finding(profile, &findings->list.items[i], out);
	}
	fputc(']', out);
	return 0;
}

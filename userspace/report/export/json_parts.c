// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/export/json_parts.h"

#include <inttypes.h>

void json_write_frames(struct json *json, const char *key, const struct catalog *catalog,
		       uint32_t stack)
{
	json_begin_array(json, key);
	for (uint32_t i = 0; stack && i < catalog_stack(catalog, stack)->depth; i++)
		json_string(json, NULL,
			    catalog_function_label(catalog,
						   catalog_stack(catalog, stack)->functions[i]));
	json_end_array(json);
}

void json_write_stack(struct json *json, const struct catalog *catalog, uint32_t stack)
{
	json_write_frames(json, "stack", catalog, stack);
	json_bool(json, "truncated", stack && catalog_stack(catalog, stack)->truncated);
}

void json_write_thread(struct json *json, const struct profile *profile, uint32_t id)
{
	const struct catalog_thread *thread = catalog_thread(profile->catalog, id);
	const char *title = history_title(&profile->history, profile->catalog, id);

	json_string(json, "thread", catalog_string(profile->catalog, thread->name));
	json_integer(json, "tid", thread->tid);
	json_integer(json, "pid", thread->pid);
	json_string(json, "process",
		    *title ? title : catalog_string(profile->catalog, thread->process_name));
}

void json_write_other_thread(struct json *json, const char *key, const struct profile *profile,
			     uint32_t thread)
{
	if (!thread) {
		json_null(json, key);
		return;
	}
	json_begin_object(json, key);
	json_write_thread(json, profile, thread);
	json_end_object(json);
}

void json_write_address(struct json *json, const char *key, bool is_known, uint64_t address)
{
	if (is_known)
		json_raw(json, key, "\"0x%" PRIx64 "\"", address);
	else
		json_null(json, key);
}

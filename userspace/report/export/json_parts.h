/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of the json format share. docs/report-json.md is its schema. */
#ifndef JFRPROF_REPORT_EXPORT_JSON_PARTS_H
#define JFRPROF_REPORT_EXPORT_JSON_PARTS_H

#include "base/json.h"
#include "report/formats/report.h"

/* Members: "stack", with names from the leaf on, and "truncated"; or one array under @key. */
void json_write_stack(struct json *json, const struct catalog *catalog, uint32_t stack);
void json_write_frames(struct json *json, const char *key, const struct catalog *catalog,
		       uint32_t stack);
/* The members "thread", "tid", "pid" and "process"; or an object of those, or null, under @key. */
void json_write_thread(struct json *json, const struct profile *profile, uint32_t thread);
void json_write_other_thread(struct json *json, const char *key, const struct profile *profile,
			     uint32_t thread);
void json_write_address(struct json *json, const char *key, bool is_known, uint64_t address);

/* json_details.c. Members of a view's object. Those that return int give 0 or -ENOMEM. */
int json_write_stalls(struct json *json, const struct report *report);
void json_write_memory(struct json *json, const struct report *report);
void json_write_live_details(struct json *json, const struct report *report, enum view view);
int json_write_incidents(struct json *json, const struct report *report);

#endif

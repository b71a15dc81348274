/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes JSON as a stream, and puts the commas in. The caller checks ferror(). */
#ifndef JFRPROF_BASE_JSON_H
#define JFRPROF_BASE_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
	FILE *out;
	bool needs_comma;
};

/* In all of these @key names a member of an object, and is NULL anywhere else. */
void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* @text is valid UTF-8, or NULL for null. */
void json_string(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* For a value that @format spells as JSON. */
void json_raw(struct json *json, const char *key, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif

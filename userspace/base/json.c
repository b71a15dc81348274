// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/json.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/escape.h"

static void begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	if (key) {
		escape_json(key, json->out);
		putc_unlocked(':', json->out);
	}
	json->needs_comma = true;
}

static void begin(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	putc_unlocked(bracket, json->out);
	json->needs_comma = false;
}

static void end(struct json *json, char bracket)
{
	putc_unlocked(bracket, json->out);
	json->needs_comma = true;
}

void json_begin_object(struct json *json, const char *key)
{
	begin(json, key, '{');
}

void json_end_object(struct json *json)
{
	end(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin(json, key, '[');
}

void json_end_array(struct json *json)
{
	end(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		escape_json(text, json->out);
	else
		fputs("null", json->out);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
	json_raw(json, key, "%" PRId64, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
	json_raw(json, key, "%s", value ? "true" : "false");
}

void json_null(struct json *json, const char *key)
{
	json_string(json, key, NULL);
}

void json_raw(struct json *json, const char *key, const char *format, ...)
{
	va_list arguments;

	begin_value(json, key);
	va_start(arguments, format);
	vfprintf(json->out, format, arguments);
	va_end(arguments);
}

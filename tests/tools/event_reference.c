// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints what is generated from the event table. "make reference" puts each in its place.
 *
 *	event_reference default|profile|docs
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jfr/settings/settings.h"

static const char *const kind_names[] = {
	[JFR_KIND_TIME] = "time",	  [JFR_KIND_DATE] = "time",
	[JFR_KIND_DURATION] = "duration", [JFR_KIND_LIMIT] = "duration",
	[JFR_KIND_BOOL] = "boolean",	  [JFR_KIND_INT] = "int",
	[JFR_KIND_LONG] = "long",	  [JFR_KIND_COUNT] = "long",
	[JFR_KIND_BYTES] = "bytes",	  [JFR_KIND_PERCENT] = "fraction",
	[JFR_KIND_ADDRESS] = "address",	  [JFR_KIND_STRING] = "string",
	[JFR_KIND_THREAD] = "thread",	  [JFR_KIND_STACK] = "stack",
	[JFR_KIND_MODULE] = "class",	  [JFR_KIND_CLASS] = "class",
	[JFR_KIND_OLD_OBJECT] = "object", [JFR_KIND_THREAD_STATE] = "string",
	[JFR_KIND_NO_INT] = "int",	  [JFR_KIND_NO_ROOT] = "object",
	[JFR_KIND_METHOD] = "method",	  [JFR_KIND_INTS] = "int",
};

static const char docs_head[] =
	"# Events\n"
	"\n"
	"Generated from `userspace/jfr/event_table.h` by `make reference`.\n"
	"\n"
	"Events have the JDK's names wherever the meaning matches, so that its tools work. Every event\n"
	"has a `startTime`. [settings.md](settings.md) explains the settings, and\n"
	"[file-format.md](file-format.md) how threads and native frames are spelt. A setting shown as\n"
	"`a` / `b` is `a` in `default.jfc` and `b` in `profile.jfc`.\n";

static void print_settings_file(enum jfr_preset preset, const char *label, const char *description)
{
	printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
	       "<!-- Generated from jfrprof's event table. Edit a copy, and give it with the settings option. -->\n"
	       "<configuration version=\"2.0\" label=\"%s\" provider=\"jfrprof\"\n"
	       "               description=\"%s\">\n",
	       label, description);
	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		const struct jfr_event_info *info = &jfr_event_table[event];

		if (!info->presets[JFR_SETTING_ENABLED][preset])
			continue;
		printf("\n  <event name=\"%s\">\n", info->name);
		for (int setting = 0; setting < JFR_SETTING_COUNT; setting++)
			if (info->presets[setting][preset])
				printf("    <setting name=\"%s\">%s</setting>\n",
				       jfr_setting_name(setting), info->presets[setting][preset]);
		puts("  </event>");
	}
	puts("\n</configuration>");
}

static void print_settings_line(const struct jfr_event_info *info)
{
	const char *separator = "Settings: ";

	for (int setting = 0; setting < JFR_SETTING_COUNT; setting++) {
		const char *const *values = info->presets[setting];

		if (!values[JFR_PRESET_DEFAULT])
			continue;
		printf("%s%s `%s`", separator, jfr_setting_name(setting),
		       values[JFR_PRESET_DEFAULT]);
		if (strcmp(values[JFR_PRESET_DEFAULT], values[JFR_PRESET_PROFILE]) != 0)
			printf(" / `%s`", values[JFR_PRESET_PROFILE]);
		separator = ", ";
	}
	puts(info->presets[JFR_SETTING_ENABLED][JFR_PRESET_DEFAULT] ? "." : "Settings: none.");
}

static void print_docs(void)
{
	fputs(docs_head, stdout);
	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		const struct jfr_event_info *info = &jfr_event_table[event];

		printf("\n## %s\n\n%s\n\n", info->name, info->description);
		print_settings_line(info);
		puts("\n| Field | Type | Meaning |\n|---|---|---|");
		for (size_t i = 1; i < info->field_count; i++) {
			const struct jfr_field_info *field = &info->fields[i];

			printf("| `%s` | %s | %s%s%s |\n", field->name, kind_names[field->kind],
			       field->label, *field->description ? ". " : "", field->description);
		}
	}
}

int main(int argc, char **argv)
{
	const char *what = argc == 2 ? argv[1] : "";

	if (!strcmp(what, "default")) {
		print_settings_file(JFR_PRESET_DEFAULT, "Continuous",
				    "CPU time at 10 ms, and latency scopes.");
	} else if (!strcmp(what, "profile")) {
		print_settings_file(JFR_PRESET_PROFILE, "Profiling",
				    "Adds stalls, allocation and leaks to the default.");
	} else if (!strcmp(what, "docs")) {
		print_docs();
	} else {
		fputs("usage: event_reference default|profile|docs\n", stderr);
		return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

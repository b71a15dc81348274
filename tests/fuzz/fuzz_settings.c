// SPDX-License-Identifier: GPL-2.0-or-later
/* Any bytes as a settings file and as a --set. Whatever is accepted must print and read back. */
/* Run with: packaging/settings */
#include <stdlib.h>
#include <string.h>

#include "jfr/settings/settings_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const struct jfr_settings *settings, enum jfr_event event,
			     enum jfr_setting setting)
{
	char text[JFR_VALUE_TEXT_SIZE], again[JFR_VALUE_TEXT_SIZE];
	const char *value = jfr_settings_text(settings, event, setting, text);
	struct jfr_settings copy = *settings;
	struct error error;

	if (value && (jfr_settings_set(&copy, event, jfr_setting_name(setting), value, &error) ||
		      strcmp(value, jfr_settings_text(&copy, event, setting, again)) != 0))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct jfr_settings defaults;
	char *text = strndup((const char *)data, size);
	struct jfr_settings settings;
	struct error error;

	if (!defaults.event[JFR_EXECUTION_SAMPLE].enabled)
		jfr_settings_init(&defaults, JFR_PRESET_DEFAULT);
	settings = defaults;
	jfr_settings_parse(&settings, "fuzz.jfc", (const char *)data, size, &error);
	if (text) {
		jfr_settings_assign(&settings, text, &error);
		jfr_settings_set_cpu(&settings, text, &error);
		jfr_settings_set_alloc(&settings, text, &error);
		jfr_settings_set_stalls(&settings, text, &error);
	}
	jfr_settings_cpu_period(&settings, 4096);
	for (int event = 0; event < JFR_EVENT_COUNT; event++)
		if (memcmp(&settings.event[event], &defaults.event[event],
			   sizeof(settings.event[event])) != 0)
			for (int setting = 0; setting < JFR_SETTING_COUNT; setting++)
				check_round_trip(&settings, event, setting);
	free(text);
	return 0;
}

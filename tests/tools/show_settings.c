// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints the settings that a source gives, as EVENT#SETTING=VALUE lines.
 *
 *	show_settings default|profile|FILE.jfc
 */
#include <stdio.h>
#include <stdlib.h>

#include "jfr/settings/settings.h"

int main(int argc, char **argv)
{
	struct error error = { "usage: show_settings default|profile|FILE.jfc" };
	struct jfr_settings settings;

	if (argc != 2 || jfr_settings_load(&settings, argv[1], &error)) {
		fprintf(stderr, "%s\n", error.text);
		return EXIT_FAILURE;
	}
	for (int event = 0; event < JFR_EVENT_COUNT; event++) {
		for (int setting = 0; setting < JFR_SETTING_COUNT; setting++) {
			char text[JFR_VALUE_TEXT_SIZE];
			const char *value = jfr_settings_text(&settings, event, setting, text);

			if (value)
				printf("%s#%s=%s\n", jfr_event_table[event].name,
				       jfr_setting_name(setting), value);
		}
	}
	return EXIT_SUCCESS;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that "record" and "start" share. */
#ifndef JFRPROF_CLI_RECORD_OPTIONS_H
#define JFRPROF_CLI_RECORD_OPTIONS_H

#include "cli/options.h"
#include "recorder/recorder.h"

/* What a subcommand adds to them. */
struct own_options {
	const char *usage;		   /* printed by --help, above the shared options */
	const char *short_options;	   /* as for getopt(), or "" */
	const struct option *long_options; /* ends with zeros; each val is a letter or below 1000 */
	/* Returns 0, or -errno with a whole message in @error. */
	int (*take)(void *context, int option, const char *value, struct error *error);
	void *context;
	/* Optional. Changes the settings that the flags then start from. */
	void (*preset)(struct jfr_settings *settings);
};

/* Fills in @options, all but the name. Returns OPTIONS_PARSED, or the status to exit with. */
int record_options_parse(int argc, char **argv, const struct own_options *own,
			 struct recorder_options *options);
void record_options_free(struct recorder_options *options);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/options.h"

#include <stddef.h>

int options_next(int argc, char **argv, const char *short_options,
		 const struct option *long_options, struct error *error)
{
	/* Afterwards optind may or may not have moved on: "-last" is taken for four options. */
	const char *argument = argv[optind];
	int option = getopt_long(argc, argv, short_options, long_options, NULL);

	if (option != ':' && option != '?')
		return option;
	refuse(error, "%s '%s'; see 'jfrprof %s --help'",
	       option == ':' ? "no value for" : "unknown option", argument, argv[0]);
	return '?';
}

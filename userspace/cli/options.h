/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the subcommands' parsers share. */
#ifndef JFRPROF_CLI_OPTIONS_H
#define JFRPROF_CLI_OPTIONS_H

#include <getopt.h>

#include "base/error.h"

/* A parser returns this, or else has printed the help or a message and returns an exit status. */
#define OPTIONS_PARSED (-1)

/*
 * getopt_long(), except that an unknown option or a missing value gives '?' and a whole message in
 * @error. @short_options starts with "+:" or "-:", so that the arguments keep their order.
 */
int options_next(int argc, char **argv, const char *short_options,
		 const struct option *long_options, struct error *error);

#endif

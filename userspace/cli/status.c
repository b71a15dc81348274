// SPDX-License-Identifier: GPL-2.0-or-later
/* "status" and "monitor": the sessions now, and the module's as they change. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/session_text.h"
#include "service/session_note.h"

static const char status_usage[] =
	"Usage: jfrprof status [--json]\n"
	"List every session on this machine: owner, targets, settings, samples, losses and memory.\n"
	"\n      --json   print an array with an object for each\n"
	"  -h, --help   print this text\n";

static const char monitor_usage[] =
	"Usage: jfrprof monitor [--json]\n"
	"Print a line whenever a session of the module starts, stops or loses events, until Ctrl-C.\n"
	"\n      --json   print each as an object on a line of its own\n"
	"  -h, --help   print this text\n";

struct listing {
	bool json;
	unsigned int count;
};

static int parse(int argc, char **argv, const char *usage, struct listing *listing)
{
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (strcmp(argv[i], "--json") != 0) {
			message("'%s' is not an option; see 'jfrprof %s --help'", argv[i], argv[0]);
			return EXIT_USAGE;
		}
		listing->json = true;
	}
	return OPTIONS_PARSED;
}

static void list_session(void *context, const struct session_info *session)
{
	struct listing *listing = context;

	if (listing->json) {
		fputs(listing->count ? ",\n " : "[", stdout);
		print_session_json(session);
	} else {
		fputs(listing->count ? "\n" : "", stdout);
		print_session(session);
	}
	listing->count++;
}

int status_main(int argc, char **argv)
{
	struct listing listing = { 0 };
	const struct session_visitor visitor = { .visit = list_session, .context = &listing };
	int status = parse(argc, argv, status_usage, &listing);
	struct error error;
	int err;

	if (status != OPTIONS_PARSED)
		return status;
	err = sessions_list(&visitor, &error);
	session_notes_list(&visitor);
	if (err && err != -ENODEV) {
		message("%s%s", listing.count ? "the module's recordings are left out: " : "",
			error.text);
		if (!listing.count)
			return EXIT_FAILURE;
	}
	if (listing.json)
		puts(listing.count ? "]" : "[]");
	else if (!listing.count)
		puts("Nothing is being recorded.");
	return EXIT_SUCCESS;
}

static void show_notice(void *context, const struct session_info *session)
{
	const struct listing *listing = context;

	if (listing->json) {
		print_session_json(session);
		putchar('\n');
	} else {
		print_session_notice(session);
	}
	fflush(stdout);
}

static void say_listening(void *context)
{
	(void)context;
	message("listening to the kernel; press Ctrl-C to end");
}

int monitor_main(int argc, char **argv)
{
	struct listing listing = { 0 };
	const struct session_visitor visitor = { show_notice, say_listening, &listing };
	int status = parse(argc, argv, monitor_usage, &listing);
	struct error error;

	if (status != OPTIONS_PARSED)
		return status;
	sessions_monitor(&visitor, &error);
	message("%s", error.text);
	return EXIT_FAILURE;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* jfrprof push: follows a repository, in a process that the recorder knows nothing of. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/message.h"
#include "base/privileges.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "jfr/settings/value.h"
#include "push/follow.h"
#include "service/control.h"

#define DEFAULT_TIMEOUT_NS (30 * NSEC_PER_SEC)

static const char usage[] =
	"Usage: jfrprof push N|DIR --pyroscope URL [OPTION]...\n"
	"Follow the repository of the recording N, and send each finished chunk to Pyroscope as pprof,\n"
	"with the recording's labels. An argument with a '/' is a repository. The next push goes on\n"
	"where this one stopped.\n"
	"\n"
	"  --pyroscope URL     the server, such as https://pyroscope.example.com\n"
	"  --once              send what is finished now, and end\n"
	"  --credentials FILE  lines NAME=VALUE, in place of these environment variables:\n"
	"                      PYROSCOPE_BASIC_AUTH_USER, PYROSCOPE_BASIC_AUTH_PASSWORD,\n"
	"                      PYROSCOPE_AUTH_TOKEN and PYROSCOPE_TENANT_ID\n"
	"  --cacert FILE       trust the authorities in FILE, and not the system's\n"
	"  --timeout TIME      for one request (30s)\n"
	"  -h, --help          show this help\n"
	"\n"
	"Example:\n"
	"  sudo jfrprof start --name shop --unit shop --label region=eu\n"
	"  sudo jfrprof push shop --pyroscope https://pyroscope.example.com\n";

struct push_arguments {
	const char *source, *credentials;
	int nr_sources;
	struct server_options server;
	struct follow_options follow;
};

static int take_option(int option, struct push_arguments *arguments, struct error *error)
{
	struct error cause;

	switch (option) {
	case 'P':
		arguments->server.url = optarg;
		return 0;
	case '1':
		arguments->follow.once = true;
		return 0;
	case 'c':
		arguments->credentials = optarg;
		return 0;
	case 'C':
		arguments->server.certificates = optarg;
		return 0;
	case 't':
		if (jfr_parse_duration(optarg, &arguments->server.timeout_ns, &cause))
			return refuse(error, "--timeout: %s", cause.text);
		return arguments->server.timeout_ns ?
			       0 :
			       refuse(error, "--timeout: no server answers in no time; try 30s");
	default:
		arguments->source = optarg;
		arguments->nr_sources++;
		return 0;
	}
}

static int parse(int argc, char **argv, struct push_arguments *arguments, struct error *error)
{
	static const struct option options[] = {
		{ "pyroscope", required_argument, NULL, 'P' },
		{ "once", no_argument, NULL, '1' },
		{ "credentials", required_argument, NULL, 'c' },
		{ "cacert", required_argument, NULL, 'C' },
		{ "timeout", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = options_next(argc, argv, "-:h", options, error)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (option == '?' || take_option(option, arguments, error))
			return EXIT_USAGE;
	}
	for (; optind < argc; arguments->nr_sources++)
		arguments->source = argv[optind++];
	if (arguments->nr_sources != 1)
		refuse(error, "name one recording or repository; see 'jfrprof push --help'");
	else if (!arguments->server.url)
		refuse(error, "name the server with --pyroscope URL");
	else
		return OPTIONS_PARSED;
	return EXIT_USAGE;
}

static int push(struct push_arguments *arguments, struct error *error)
{
	static struct credentials credentials;
	static char path[PATH_MAX];
	struct server *server = NULL;
	int status = EXIT_USAGE;

	arguments->server.credentials = &credentials;
	arguments->follow.path = strchr(arguments->source, '/') ? arguments->source : path;
	if (credentials_load(&credentials, arguments->credentials, error) ||
	    (arguments->follow.path == path &&
	     control_find_repository(arguments->source, path, error)))
		return status;
	/* What talks to the network needs to be the repository's owner, and nothing more. */
	if (privileges_drop(0)) {
		refuse(error, "cannot give up this process's capabilities");
		return EXIT_FAILURE;
	}
	signal(SIGXFSZ, SIG_IGN);
	if (!server_open(&server, &arguments->server, error))
		status =
			follow_repository(&arguments->follow, server) ? EXIT_SUCCESS : EXIT_FAILURE;
	server_close(server);
	return status;
}

int push_main(int argc, char **argv)
{
	struct push_arguments arguments = { .server.timeout_ns = DEFAULT_TIMEOUT_NS };
	struct error error = { "" };
	int status = parse(argc, argv, &arguments, &error);

	if (status == OPTIONS_PARSED)
		status = push(&arguments, &error);
	if (*error.text)
		message("%s", error.text);
	return status;
}

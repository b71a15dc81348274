// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/message.h"
#include "cli/commands.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", record_main, "Record a command, processes, a cgroup or the whole machine" },
	{ "report", report_main, "Show a recording as text, a flame graph or a pprof profile" },
	{ "explain", explain_main,
	  "Say what the slowest scopes and longest waits were waiting for" },
	{ "symbolize", symbolize_main, "Copy a recording with names, lines and inlined functions" },
	{ "top", top_main, "Show the hottest functions and the longest waits, live" },
	{ "start", start_main, "Record in the background, keeping only the recent past" },
	{ "dump", dump_main, "Write a background recording or its repository to a file" },
	{ "stop", stop_main, "End a background recording" },
	{ "push", push_main, "Send a background recording to Pyroscope as it goes" },
	{ "status", status_main, "List the recordings that are running" },
	{ "monitor", monitor_main, "Print starts, stops and losses as they happen" },
	{ "doctor", doctor_main, "Check that this machine can record, and say how to fix it" },
};

static void print_usage(FILE *out)
{
	fputs("Usage: jfrprof COMMAND [OPTION]...\n"
	      "A flight recorder for native Linux programs. It writes Java Flight Recorder files.\n"
	      "\nCommands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-11s%s\n", commands[i].name, commands[i].summary);
	fputs("\nExample:\n"
	      "  sudo jfrprof record -o app.jfr -- ./app\n"
	      "  jfrprof report app.jfr\n"
	      "\n'jfrprof COMMAND --help' lists a command's options; 'jfrprof --version' the version.\n",
	      out);
}

static int run_command(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv);
	message("unknown command '%s'; 'jfrprof --help' lists the commands", argv[0]);
	return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "help") && argc > 2)
		return run_command(2, (char *[]){ argv[2], (char[]){ "--help" }, NULL });
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("jfrprof " JFRPROF_VERSION);
		return EXIT_SUCCESS;
	}
	return run_command(argc - 1, argv + 1);
}

/* If stderr is closed, the next file opened would take its place and receive our messages. */
static void reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int main(int argc, char **argv)
{
	int status;

	reserve_standard_descriptors();
	status = dispatch(argc, argv);
	if (fflush(stdout) && status == EXIT_SUCCESS) {
		message("cannot write to standard output: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	return status;
}

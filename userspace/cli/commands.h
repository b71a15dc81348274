/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subcommands. Each gets its own name as argv[0] and returns the process's exit status. */
#ifndef JFRPROF_CLI_COMMANDS_H
#define JFRPROF_CLI_COMMANDS_H

/* The command line was wrong. Any other failure of ours is EXIT_FAILURE. */
#define EXIT_USAGE 2

int record_main(int argc, char **argv);
int top_main(int argc, char **argv);
int start_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int stop_main(int argc, char **argv);
int status_main(int argc, char **argv);
int monitor_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int push_main(int argc, char **argv);
int report_main(int argc, char **argv);
int explain_main(int argc, char **argv);
int symbolize_main(int argc, char **argv);

#endif

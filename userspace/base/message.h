/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages for the user. They go to stderr only: stdout belongs to the recorded command. */
#ifndef JFRPROF_BASE_MESSAGE_H
#define JFRPROF_BASE_MESSAGE_H

/*
 * Writes "jfrprof: ", the text and a newline in one piece. The text is escaped,
 * since it may quote names that a target chose. Keeps errno.
 */
void message(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

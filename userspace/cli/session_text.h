/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session of the kernel's, printed on stdout. Names stay text, whatever bytes they hold. */
#ifndef JFRPROF_CLI_SESSION_TEXT_H
#define JFRPROF_CLI_SESSION_TEXT_H

#include "source/session_list.h"

/* A block of labelled lines. */
void print_session(const struct session_info *session);

/* One line for what has just happened to it. */
void print_session_notice(const struct session_info *session);

/* One JSON object, on one line and without a newline. A notice's has "event" and "time". */
void print_session_json(const struct session_info *session);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends a repository's finished chunk files to a server, in order, as they come. */
#ifndef JFRPROF_PUSH_FOLLOW_H
#define JFRPROF_PUSH_FOLLOW_H

#include "push/server.h"

struct follow_options {
	const char *path;
	/* Ends when all that is finished has been sent, and does not wait long for the server. */
	bool once;
};

/* Says on stderr what goes wrong, and returns whether nothing did. */
bool follow_repository(const struct follow_options *options, struct server *server);

#endif

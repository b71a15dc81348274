/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who the server is told that we are. */
#ifndef JFRPROF_PUSH_CREDENTIALS_H
#define JFRPROF_PUSH_CREDENTIALS_H

#include "base/error.h"

#define CREDENTIAL_SIZE 4096

enum credential {
	CREDENTIAL_USER,
	CREDENTIAL_PASSWORD,
	CREDENTIAL_TOKEN,
	CREDENTIAL_TENANT,
	CREDENTIAL_COUNT
};

/* "" where one is not given. No message ever quotes a value. */
struct credentials {
	char values[CREDENTIAL_COUNT][CREDENTIAL_SIZE];
};

/*
 * Reads the lines NAME=VALUE of the file at @path or, if that is NULL, the variables of those
 * names. Returns 0, or -EINVAL with a whole message in @error.
 */
int credentials_load(struct credentials *credentials, const char *path, struct error *error);

#endif

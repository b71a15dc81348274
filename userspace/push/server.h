/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pyroscope's /ingest, through libcurl. */
#ifndef JFRPROF_PUSH_SERVER_H
#define JFRPROF_PUSH_SERVER_H

#include "push/credentials.h"
#include "push/request.h"

struct server;

struct server_options {
	const char *url;
	const char *certificates; /* the authorities to trust, or NULL for the system's */
	const struct credentials *credentials;
	uint64_t timeout_ns;
};

struct server_answer {
	enum {
		SERVER_ACCEPTED,
		SERVER_UNAVAILABLE,   /* busy, down or silent, so it may have taken the profile */
		SERVER_MISCONFIGURED, /* no profile will pass until someone mends the set-up */
		SERVER_REJECTED,      /* this profile, and perhaps not the next */
	} verdict;
	uint64_t retry_after_ns; /* 0 unless the server says */
	struct error cause;
};

/* Returns 0, or -errno with a whole message in @error. Close it either way. */
int server_open(struct server **server, const struct server_options *options, struct error *error);
void server_close(struct server *server);

/* The same text for every spelling of one endpoint and tenant. */
const char *server_identity(const struct server *server);

void server_send(struct server *server, const struct push_request *request,
		 struct server_answer *answer);

#endif

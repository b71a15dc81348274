/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A reader is a process that opens and parses the targets' files for the recorder. A request to a
 * file system can hang beyond any signal, and would then keep the session open for as long. So
 * a reader holds only a socket and the one file, and the recorder can walk away from it.
 */
#ifndef JFRPROF_RESOLVE_READER_H
#define JFRPROF_RESOLVE_READER_H

#include <limits.h>

#include "resolve/load.h"

/* What a reader may allocate without asking. */
#define READER_BASE_BYTES ((size_t)1 << 20)

/* Comes with the file's O_PATH descriptor, if there is a file. */
struct reader_request {
	struct load_request load;
	char path[PATH_MAX];
};

struct reader_reply {
	enum reader_reply_kind {
		READER_STARTED,	     /* once, before any request */
		READER_WANTS_MEMORY, /* is answered with a bool */
		READER_HAS_PYTHON,   /* in the outcome */
		READER_HAS_TABLE,    /* the table follows */
		READER_HAS_SYMBOLS,  /* the symbols follow */
		READER_DONE,
	} kind;
	pid_t pid;
	size_t extra_bytes; /* what it holds, or wants to, beyond READER_BASE_BYTES */
	struct load_outcome outcome;
};

/* Serves requests until @socket is closed. */
void reader_serve(int socket);

#endif

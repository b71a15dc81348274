/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes one recording from a repository, whether or not a recorder is still filling it. */
#ifndef JFRPROF_STORE_DUMP_H
#define JFRPROF_STORE_DUMP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct dump_request {
	int repository;	  /* a descriptor of the directory */
	const char *name; /* of the repository, for messages */
	uint64_t last_ns; /* how much recorded time, from its end; 0 for all */
	/* Or a span of wall time, up to and not at its end. 0 leaves that end open. */
	uint64_t from_epoch_ns, to_epoch_ns;
	uint64_t max_size; /* leaves out the oldest chunks, but never the newest; 0 for no limit */
};

struct dump_result {
	uint64_t bytes;
	uint64_t span_ns;
	unsigned int damaged_files; /* of which only an intact start, if any, was copied */
	bool breaks_off; /* the last file was never closed, and nobody writes it any more */
};

/* The wall times at which the oldest chunk starts and the newest ends. Returns as the next does. */
int dump_find_span(const struct dump_request *request, uint64_t *start_epoch_ns,
		   uint64_t *end_epoch_ns, struct error *error);

/*
 * Writes to the empty file @fd. Any thread may call it. Returns 0, or -errno with @error set;
 * but ENODATA, for a span of wall time in which nothing was recorded, is the caller's to put in words.
 */
int dump_write(const struct dump_request *request, int fd, struct dump_result *result,
	       struct error *error);

#endif

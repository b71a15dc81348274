/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Two dumps of one recording share chunks, or parts of chunks. This finds them, so that each event
 * counts once.
 */
#ifndef JFRPROF_REPORT_LOAD_OVERLAP_H
#define JFRPROF_REPORT_LOAD_OVERLAP_H

#include "base/buffer.h"
#include "base/map.h"
#include "jfr/read/parser.h"

struct chunk_span {
	int64_t origin_ns, start_ns, end_ns;
	uint64_t size;
	bool has_twin;	   /* another one is the same in all of the above */
	bool is_contested; /* a different one covers some of its time on its clock */
};

struct overlaps {
	ARRAY(struct chunk_span) spans;
	struct map checksums; /* of the twins that have been read */
	struct map events;    /* of contested chunks: a hash -> the most times that one held it */
};

void overlaps_init(struct overlaps *overlaps);
void overlaps_free(struct overlaps *overlaps);

/* Tell it of every chunk, and then settle. Returns 0 or -ENOMEM. */
int overlaps_add(struct overlaps *overlaps, const struct jfr_parsed_chunk *chunk);

/* Returns the time that any chunk covers. */
int64_t overlaps_settle(struct overlaps *overlaps);

/*
 * Has the parser's further walks of @chunk pass over the events that an earlier chunk held, and
 * adds their number to @repeated. Returns 0 or -errno.
 */
int overlaps_omit_repeats(struct overlaps *overlaps, struct jfr_parser *parser,
			  const struct jfr_parsed_chunk *chunk, uint64_t *repeated);

#endif

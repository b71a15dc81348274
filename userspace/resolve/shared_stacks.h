/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps the stack copies of waiting records small. The outer part of a thread's stack is the same
 * in sample after sample, and so is the code that it returns to, so each block of the stack and
 * each line of code is kept once.
 */
#ifndef JFRPROF_RESOLVE_SHARED_STACKS_H
#define JFRPROF_RESOLVE_SHARED_STACKS_H

#include "base/map.h"
#include "uapi/jfrprof_ring.h"

struct shared_stacks {
	struct map by_hash; /* of a block's bytes */
	size_t bytes;
};

#define SHARED_STACKS_INIT ((struct shared_stacks){ .by_hash = MAP_INIT(MEM_PARKED) })

/* A place in a record. */
struct shared_span {
	size_t offset, bytes;
};

/* The whole blocks of one record's stack copy, and then its lines of code. */
struct shared_part {
	struct shared_span stack, code;
	size_t bytes, nr_blocks; /* of both */
	struct shared_block *blocks[];
};

/* Returns NULL if @record, a valid one with a stack, has nothing to share or memory is short. */
struct shared_part *shared_part_take(struct shared_stacks *stacks,
				     const struct jfrprof_record *record);
/* Accepts NULL. */
void shared_part_free(struct shared_stacks *stacks, struct shared_part *part);

/* Copies @record to @rest without @part, and the other way. */
void shared_part_leave_out(const struct shared_part *part, const struct jfrprof_record *record,
			   struct jfrprof_record *rest);
void shared_part_put_back(const struct shared_part *part, const struct jfrprof_record *rest,
			  struct jfrprof_record *record);

#endif

/* SPDX-License-Identifier: MIT */
/* Tells the kernel about sampled blocks. */
#ifndef JFRPROF_LIB_EMIT_H
#define JFRPROF_LIB_EMIT_H

#include <stdbool.h>

#include "lib/core/sampler.h"

struct sampled_block {
	uint64_t id;
	const void *address;
	uint64_t size;
	enum jfrprof_alloc_kind kind;
	bool tracked;		  /* its free will be reported */
	const void *caller_stack; /* frames below this address are the profiler's own */
};

/* Whether one of @hits wants the block's free. */
bool emit_should_track(const struct session_list *hits);

/* Returns whether a session that wants the block's free has been told of the block. */
bool emit_alloc(const struct sampled_block *block, const struct session_list *hits);
/* @flags are JFRPROF_FREE_*. */
void emit_free(uint64_t block_id, uint32_t flags);

#endif

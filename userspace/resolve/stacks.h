/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the stack in a record into a named constant: finishes the walk, and names each frame. */
#ifndef JFRPROF_RESOLVE_STACKS_H
#define JFRPROF_RESOLVE_STACKS_H

#include "resolve/files.h"
#include "resolve/processes.h"
#include "resolve/python_names.h"
#include "resolve/stack_cache.h"

/* Ends that the reader adds to enum jfrprof_stack_end. A pending one means "never came". */
enum {
	STACK_BYTES_DROPPED = JFRPROF_NR_STACK_ENDS,
	STACK_BYTES_CAPPED,
	STACK_END_UNKNOWN, /* stands for every end that only a newer module knows */
	STACK_FILE_LATE,
	STACK_FILE_HANGS,
	STACK_FILE_TOO_LARGE,
	STACK_UNREAD,
	NR_STACK_ENDS
};

#define LEAF_SPAN_BITS 12

/* Raw frames that differ from a known frame only in their offset: as a rule, all of a function. */
struct leaf_span {
	__u64 first;
	uint32_t size;
	uint32_t frame_index; /* of the first */
};

/* A stack whose leaf is at offset 0, and the leaf's real offset. */
struct named_stack {
	struct jfr_stack *base; /* NULL without frames */
	uint32_t leaf_offset;
};

struct stacks {
	struct files *files;
	struct source *source;
	size_t max_depth; /* user frames */
	struct jfrprof_stack *scratch;
	struct jfr_frame *scratch_frames;
	__u64 *scratch_walk;  /* for a pending stack with Python frames: see place_groups() */
	uint32_t offset_bits; /* 0 if frames are to have no offsets */
	struct python_names python;

	/* Caches, which hold references. The second is emptied whenever the first is. */
	ARRAY(struct jfr_frame) frames; /* those of files that are gone have no method */
	struct map frame_indexes;	/* by raw frame */
	struct stack_cache cache;
	/* Leaves are too many to keep one by one. By a hash of a leaf's neighbourhood. */
	struct leaf_span leaf_spans[1 << LEAF_SPAN_BITS];
	struct jfr_stack *last_named; /* keeps an answer alive that may not be in the cache */
	uint64_t stacks_emptied_at_ns;
	uint64_t names_emptied_at_ns;

	uint64_t count_by_end[NR_STACK_ENDS];
};

struct stack_query {
	const struct jfrprof_record *record; /* a valid one, of a type that has a stack */
	const struct known_thread *thread;
	const struct mappings *mappings; /* for a pending stack; NULL if there are none */
	bool must_answer;		 /* with what there is, rather than wait */

	struct named_stack answer; /* valid until the next query */
	uint32_t awaited_file_id;  /* when there is no answer yet; 0 for a perf map */
};

int stacks_init(struct stacks *stacks, struct files *files, struct source *source);
void stacks_free(struct stacks *stacks);

static inline struct leaf_span *stacks_leaf_span(struct stacks *stacks, __u64 raw)
{
	/* Only frames in files come in spans. */
	return &stacks->leaf_spans[(raw & JFRPROF_FRAME_ANONYMOUS ? raw : raw >> 7) *
					   HASH_MULTIPLIER >>
				   (64 - LEAF_SPAN_BITS)];
}

static inline bool leaf_span_has(const struct leaf_span *span, __u64 raw)
{
	return raw - span->first < span->size;
}

/* The named stack for a finished walk, if it has been seen before. Valid until the next query. */
static inline __attribute__((always_inline)) struct named_stack
stacks_find_known(struct stacks *stacks, const struct jfrprof_stack *raw)
{
	struct named_stack known = { 0 };
	const struct leaf_span *span;
	const struct jfr_frame *leaf;

	if (!raw->nr_kernel && !raw->nr_user)
		return known;
	span = stacks_leaf_span(stacks, raw->frames[0]);
	if (!leaf_span_has(span, raw->frames[0]))
		return known;
	leaf = &stacks->frames.items[span->frame_index];
	known.leaf_offset = (leaf->offset + (raw->frames[0] - span->first)) & stacks->offset_bits;
	known.base = stack_cache_find(&stacks->cache, raw, stack_cache_leaf(leaf));
	if (known.base)
		stacks->count_by_end[raw->end]++;
	return known;
}

/* Returns false if a file has to be read first; that has then been asked for. */
bool stacks_resolve(struct stacks *stacks, struct stack_query *query);

void stacks_take_function(struct stacks *stacks, const struct jfrprof_function_record *record);

void stacks_forget_names(struct stacks *stacks);

/* Call now and then, so that names do not outlive what they named. Returns whether any went. */
bool stacks_age(struct stacks *stacks);

#endif

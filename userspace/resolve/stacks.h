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

struct stacks {
	struct files *files;
	struct source *source;
	size_t max_depth; /* user frames */
	struct jfrprof_stack *scratch;
	struct jfr_frame *scratch_frames;
	__u64 *scratch_walk; /* for a pending stack with Python frames: see place_groups() */
	struct python_names python;

	/* Caches, which hold references. The second is emptied whenever the first is. */
	ARRAY(struct jfr_frame) frames; /* those of files that are gone have no method */
	struct map frame_indexes;	/* by raw frame */
	struct stack_cache cache;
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

	struct jfr_stack *stack;  /* the answer: NULL without frames; valid until the next query */
	uint32_t awaited_file_id; /* when there is no answer yet; 0 for a perf map */
};

int stacks_init(struct stacks *stacks, struct files *files, struct source *source);
void stacks_free(struct stacks *stacks);

/* Valid until the next query. */
static inline const struct jfr_frame *stacks_find_frame(const struct stacks *stacks, __u64 raw)
{
	const struct map_slot *slot = map_find(&stacks->frame_indexes, raw);

	return slot ? &stacks->frames.items[slot->value] : NULL;
}

/* The named stack for a finished walk, if it has been seen before. Valid until the next query. */
static inline struct jfr_stack *stacks_find_known(struct stacks *stacks,
						  const struct jfrprof_stack *raw)
{
	const struct jfr_frame *leaf;
	struct jfr_stack *known;

	if (!raw->nr_kernel && !raw->nr_user)
		return NULL;
	leaf = stacks_find_frame(stacks, raw->frames[0]);
	known = leaf ? stack_cache_find(&stacks->cache, stacks->files->writer, raw, leaf) : NULL;
	if (known)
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

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the stack in a record into a named constant: finishes the walk, and names each frame. */
#ifndef JFRPROF_RECORDER_STACKS_H
#define JFRPROF_RECORDER_STACKS_H

#include "base/intern.h"
#include "recorder/files.h"
#include "recorder/processes.h"

/* Ends that the reader adds to enum jfrprof_stack_end. A pending one means "never came". */
enum {
	STACK_BYTES_DROPPED = JFRPROF_NR_STACK_ENDS,
	STACK_BYTES_CAPPED,
	NR_STACK_ENDS
};

struct stacks {
	struct files *files;
	int session_fd;
	size_t max_depth; /* user frames */
	struct jfrprof_stack *scratch;
	struct jfr_method **scratch_methods;

	/* Caches, which hold references and are emptied together. */
	struct map methods; /* by raw frame */
	struct intern keys;
	ARRAY(struct jfr_stack *) by_key;
	struct jfr_stack *uncached; /* the last answer, if it could not be kept */
	uint64_t emptied_at_ns;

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

int stacks_init(struct stacks *stacks, struct files *files, int session_fd, size_t max_depth);
void stacks_free(struct stacks *stacks);

/* Returns false if a file has to be read first; that has then been asked for. */
bool stacks_resolve(struct stacks *stacks, struct stack_query *query);

void stacks_forget_names(struct stacks *stacks);

/* Call now and then, so that names do not outlive what they named. */
void stacks_age(struct stacks *stacks);

#endif

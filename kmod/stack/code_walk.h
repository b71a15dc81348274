/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes a walk past the frames that no rule leads out of, by reading the target's code. */
#ifndef JFRPROF_KMOD_STACK_CODE_WALK_H
#define JFRPROF_KMOD_STACK_CODE_WALK_H

#include "stack/walk.h"
#include "uapi/x86_64/code_reader.h"

struct jfrprof_code_walk {
	struct jfrprof_code_reader code;
	struct jfrprof_walk *walk;
	jfrprof_unwind_read_fn read_stack;
	bool has_retried_leaf;
	bool snapshot_lacks_code;
	/* The range that an address was last found in. */
	unsigned long known_start, known_end;
	enum jfrprof_code_kind known_kind;
};

void jfrprof_code_walk_init(struct jfrprof_code_walk *code_walk, struct jfrprof_walk *walk,
			    jfrprof_unwind_read_fn read_stack);

/*
 * For a walk that has stopped with @end. Returns JFRPROF_STACK_CONTINUES if it can go on from
 * walk->registers, and otherwise how it ends. Context: that of the walk.
 */
enum jfrprof_stack_end jfrprof_code_walk_step(struct jfrprof_code_walk *code_walk,
					      enum jfrprof_stack_end end);

#endif

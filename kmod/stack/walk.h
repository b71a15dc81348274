/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The walk of the current task's user stack. */
#ifndef JFRPROF_KMOD_STACK_WALK_H
#define JFRPROF_KMOD_STACK_WALK_H

#include "arch/x86_64/machine.h"
#include "core/rule_cache.h"
#include "core/state.h"

struct jfrprof_walk {
	/* Set by the caller. */
	struct jfrprof_session *session;
	struct jfrprof_space *space;
	struct jfrprof_walk_cache *cache;
	u64 *frames;
	u64 *pointers; /* NULL, or gets the sp of each frame */
	unsigned int max_frames;
	u64 skip_below;
	/* In: the leaf's. Out, for a pending stack: those of the first frame not taken. */
	struct jfrprof_registers registers;

	/* Results. */
	unsigned int nr_frames;
	const struct jfrprof_snapshot *snapshot; /* that the frames' ids are from; may be NULL */

	/* The walk's own. */
	bool locked;
	unsigned int nr_skipped; /* frames below skip_below, which the target chooses */
	u64 trusted;
	const struct jfrprof_region *last_checked;
	unsigned long readable_page; /* the last that passed jfrprof_user_page_readable() */
	/* Offsets in that page at which a word can start; 0 before the first. */
	unsigned long readable_words;
	struct jfrprof_hidden_page hidden; /* the last that the NUMA balancer had hidden */
	u64 word;
};

/* Context: interrupts off, and not under the scheduler's locks. current->mm is the space's. */
enum jfrprof_stack_end jfrprof_walk_user_stack(struct jfrprof_walk *walk);

#endif

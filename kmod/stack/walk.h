/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The walk of the current task's user stack. */
#ifndef JFRPROF_KMOD_STACK_WALK_H
#define JFRPROF_KMOD_STACK_WALK_H

#include <linux/mm.h>

#include "arch/x86_64/machine.h"
#include "arch/x86_64/quick_walk.h"
#include "core/state.h"

enum jfrprof_walk_lock {
	JFRPROF_LOCK_UNTRIED,
	JFRPROF_LOCK_HELD,
	JFRPROF_LOCK_BUSY,
};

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
	unsigned int
		slow_effort; /* roughly the instructions of its slow paths, and of a pending stack's copy */
	const struct jfrprof_snapshot *snapshot; /* that the frames' ids are from; may be NULL */

	/* The walk's own. */
	enum jfrprof_walk_lock lock;
	unsigned int nr_skipped;	 /* frames below skip_below, which the target chooses */
	struct jfrprof_quick_walk quick; /* has the trusted regions, and the stack's page table */
	struct jfrprof_registers before_quick;
	struct jfrprof_cached_rule *entry;
	const struct jfrprof_region *last_checked;
	unsigned long readable_page; /* the last that was found plain */
	/* Offsets in that page at which a word can start; 0 before the first. */
	unsigned long readable_words;
	struct jfrprof_hidden_page hidden; /* the last that the NUMA balancer had hidden */
	u64 word;
};

/* Whether the walk holds the mmap lock. Most never ask, and so leave its cache line alone. */
static inline bool jfrprof_walk_lock(struct jfrprof_walk *walk)
{
	if (walk->lock == JFRPROF_LOCK_UNTRIED)
		walk->lock = mmap_read_trylock(current->mm) ? JFRPROF_LOCK_HELD : JFRPROF_LOCK_BUSY;
	return walk->lock == JFRPROF_LOCK_HELD;
}

/* Context: interrupts off, and not under the scheduler's locks. current->mm is the space's. */
enum jfrprof_stack_end jfrprof_walk_user_stack(struct jfrprof_walk *walk);

#endif

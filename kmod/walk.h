/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The walk of the current task's user stack. */
#ifndef JFRPROF_KMOD_WALK_H
#define JFRPROF_KMOD_WALK_H

#include "../uapi/jfrprof_unwind.h"
#include "ring.h"
#include "session.h"

#define JFRPROF_RULE_CACHE_BITS 10

/* All that a step needs, copied, so that an entry outlives the table and snapshot it came from. */
struct jfrprof_cached_rule {
	u64 address;
	u64 serial; /* of the snapshot; 0 while empty */
	u64 frame;
	u64 region_bit; /* in jfrprof_walk.trusted */
	struct jfrprof_unwind_rule rule;
	const struct jfrprof_region *region; /* valid while that snapshot is in use */
} __aligned(64);

/* One per CPU and session. */
struct jfrprof_walk_cache {
	struct jfrprof_cached_rule rules[1 << JFRPROF_RULE_CACHE_BITS];
	/* Regions that the last walk found unchanged: they still are if the mm is. */
	u64 trusted, space_id, serial;
	unsigned int mm_version;
};

struct jfrprof_walk {
	/* Set by the caller. */
	struct jfrprof_session *session;
	struct jfrprof_space *space;
	struct jfrprof_walk_cache *cache;
	u64 *frames;
	unsigned int max_frames;
	u64 skip_below;
	/* In: the leaf's. Out, for a pending stack: those of the first frame not taken. */
	struct jfrprof_registers registers;

	/* Results. */
	unsigned int nr_frames;
	const struct jfrprof_snapshot *snapshot; /* that the frames' ids are from; may be NULL */

	/* The walk's own. */
	bool locked;
	u64 trusted;
	const struct jfrprof_region *last_checked;
	unsigned long readable_page; /* the last that passed jfrprof_user_page_readable() */
	/* Offsets in that page at which a word can start; 0 before the first. */
	unsigned long readable_words;
};

/* Context: interrupts off, and not under the scheduler's locks. current->mm is the space's. */
enum jfrprof_stack_end jfrprof_walk_user_stack(struct jfrprof_walk *walk);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The unwind rules that a CPU used last, by address. */
#ifndef JFRPROF_KMOD_CORE_RULE_CACHE_H
#define JFRPROF_KMOD_CORE_RULE_CACHE_H

#include <linux/hash.h>

#include "uapi/jfrprof_unwind.h"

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

static __always_inline struct jfrprof_cached_rule *
jfrprof_rule_cache_entry(struct jfrprof_walk_cache *cache, u64 address)
{
	return &cache->rules[hash_32(address, JFRPROF_RULE_CACHE_BITS)];
}

#endif

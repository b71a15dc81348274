/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The unwind rules that a CPU used last, by address. */
#ifndef JFRPROF_KMOD_CORE_RULE_CACHE_H
#define JFRPROF_KMOD_CORE_RULE_CACHE_H

#include <linux/hash.h>

#include "uapi/jfrprof_unwind.h"

#define JFRPROF_CALLER_RULES 1024
#define JFRPROF_LEAF_RULE_BITS 9

/* All that a step needs, copied, so that an entry outlives the table and snapshot it came from. */
struct jfrprof_cached_rule {
	u64 key;    /* a caller's return address, salted; a leaf's address plus one */
	u64 serial; /* of the snapshot; 0 while empty */
	u64 frame;
	u64 region_bit; /* in jfrprof_quick_walk.trusted */
	u64 stride;	/* the rule as jfrprof_quick_walk() takes it */
	struct jfrprof_unwind_rule rule;
	const struct jfrprof_region *region; /* valid while that snapshot is in use */
} __aligned(64);

/* Leaves seldom repeat an address, so an entry serves a whole row of the table. */
struct jfrprof_leaf_rule {
	struct jfrprof_cached_rule entry; /* of the key last asked for */
	u64 first_key, nr_keys;
};

/* One per CPU and session. */
struct jfrprof_walk_cache {
	/* Two neighbours serve an address, so two callers in one stack do not evict each other. */
	struct jfrprof_cached_rule callers[JFRPROF_CALLER_RULES];
	struct jfrprof_leaf_rule leaves[1 << JFRPROF_LEAF_RULE_BITS];
	/* Regions that the last walk found unchanged: they still are if the mm is. */
	u64 trusted, space_id, serial;
	unsigned int mm_version;
	unsigned int nr_evictions;
};

#define JFRPROF_CALLER_FACTOR 40503 /* 2 to the 16th over the golden ratio */
#define JFRPROF_CALLER_MASK ((JFRPROF_CALLER_RULES - 1) * sizeof(struct jfrprof_cached_rule))

/* A hash of the key's low 16 bits that needs no shift: it is an offset in bytes as it stands. */
static __always_inline unsigned long jfrprof_caller_place(u64 key)
{
	return key * JFRPROF_CALLER_FACTOR & JFRPROF_CALLER_MASK;
}

static __always_inline struct jfrprof_cached_rule *
jfrprof_caller_entry(struct jfrprof_walk_cache *cache, u64 key, bool is_second)
{
	return (void *)cache->callers +
	       (jfrprof_caller_place(key) ^ is_second * sizeof(struct jfrprof_cached_rule));
}

static __always_inline struct jfrprof_leaf_rule *jfrprof_leaf_rule(struct jfrprof_walk_cache *cache,
								   u64 key)
{
	return &cache->leaves[hash_32(key >> 7, JFRPROF_LEAF_RULE_BITS)];
}

/*
 * With the snapshot in its key, the quick walk needs one comparison for both. It uses an entry only
 * for its rule and frame, so a target that forged a key would only spoil its own stack.
 */
static __always_inline u64 jfrprof_caller_salt(u64 serial)
{
	return serial * GOLDEN_RATIO_64;
}

static __always_inline bool jfrprof_rule_is_for(const struct jfrprof_cached_rule *caller, u64 ip,
						u64 serial)
{
	return caller->key == (ip ^ jfrprof_caller_salt(serial)) && caller->serial == serial;
}

/* The rule for the frame of @registers under the snapshot @serial, or NULL. */
static __always_inline struct jfrprof_cached_rule *
jfrprof_rule_cache_find(struct jfrprof_walk_cache *cache, const struct jfrprof_registers *registers,
			u64 serial)
{
	const u64 ip = registers->ip;
	struct jfrprof_cached_rule *entry;

	if (registers->flags & JFRPROF_REGS_EXACT_IP) {
		struct jfrprof_leaf_rule *leaf = jfrprof_leaf_rule(cache, ip + 1);

		if (ip + 1 - leaf->first_key >= leaf->nr_keys || leaf->entry.serial != serial)
			return NULL;
		leaf->entry.frame += ip + 1 - leaf->entry.key;
		leaf->entry.key = ip + 1;
		return &leaf->entry;
	}
	entry = jfrprof_caller_entry(cache, ip, false);
	if (!jfrprof_rule_is_for(entry, ip, serial))
		entry = jfrprof_caller_entry(cache, ip, true);
	return jfrprof_rule_is_for(entry, ip, serial) ? entry : NULL;
}

/* Gives an entry that rule's key. The rule holds for the addresses from @start up to @end. */
static inline struct jfrprof_cached_rule *
jfrprof_rule_cache_make_room(struct jfrprof_walk_cache *cache,
			     const struct jfrprof_registers *registers, u64 serial, u64 start,
			     u64 end)
{
	const u64 ip = registers->ip;
	struct jfrprof_cached_rule *entry;

	if (registers->flags & JFRPROF_REGS_EXACT_IP) {
		struct jfrprof_leaf_rule *leaf = jfrprof_leaf_rule(cache, ip + 1);

		leaf->first_key = start + 1;
		leaf->nr_keys = end - start;
		leaf->entry.key = ip + 1;
		return &leaf->entry;
	}
	entry = jfrprof_caller_entry(cache, ip, false);
	if (entry->serial == serial && (jfrprof_caller_entry(cache, ip, true)->serial != serial ||
					hash_32(++cache->nr_evictions, 1)))
		entry = jfrprof_caller_entry(cache, ip, true);
	entry->key = ip ^ jfrprof_caller_salt(serial);
	return entry;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hash tables of threads and of address spaces, which are sized for the machine. */
#ifndef JFRPROF_KMOD_CORE_BUCKETS_H
#define JFRPROF_KMOD_CORE_BUCKETS_H

#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/log2.h>
#include <linux/rculist.h>
#include <linux/sizes.h>

#define JFRPROF_MAX_BUCKET_BITS 18

/*
 * The kernel allows one thread for each 128 KiB of memory, so chains average four entries on a
 * machine that is full of threads. Tables that never grow need no care at a switch.
 */
static inline u32 jfrprof_nr_buckets(u64 memory_bytes)
{
	return roundup_pow_of_two(
		clamp_t(u64, memory_bytes / SZ_512K, 1 << 12, 1 << JFRPROF_MAX_BUCKET_BITS));
}

/* @last_bucket is their number less one. */
static inline unsigned long jfrprof_bucket(const void *key, unsigned long last_bucket)
{
	return hash_32((unsigned long)key, JFRPROF_MAX_BUCKET_BITS) & last_bucket;
}

/* Entries are freed only under reclaim_mutex, so its holder needs no RCU and may sleep. */
#define jfrprof_for_each_in_table(session, table, bucket, entry)        \
	for (bucket = 0; bucket < (session)->nr_buckets; bucket++)      \
		hlist_for_each_entry_rcu(entry, &(table)[bucket], hash, \
					 lockdep_is_held(&(session)->reclaim_mutex))

#endif

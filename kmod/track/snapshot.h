/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An immutable copy of an address space's executable mappings. */
#ifndef JFRPROF_KMOD_TRACK_SNAPSHOT_H
#define JFRPROF_KMOD_TRACK_SNAPSHOT_H

#include <linux/cred.h>
#include <linux/mm_types.h>

#include "track/file.h"

struct jfrprof_region {
	unsigned long start, end;
	u64 offset;
	struct jfrprof_file *file; /* holds a reference; NULL for code without a file */
};

/* Shared by a forked child until either changes. Freed a grace period after its last space. */
struct jfrprof_snapshot {
	u64 serial; /* not 0, and never reused */
	unsigned int nr_regions, capacity;
	unsigned long exec_pages; /* the mm's count when this was built */
	bool partial;		  /* some mappings are left out */
	bool has_generated_code;
	unsigned int references;   /* under the session's lock */
	unsigned int nr_announced; /* regions whose files the reader has; written under the lock */
	atomic_long_t *account;	   /* NULL for a spare */
	struct llist_node dead;
	struct list_head spare;
	struct jfrprof_region regions[]; /* by rising address */
};

const struct jfrprof_region *jfrprof_snapshot_find(const struct jfrprof_snapshot *snapshot,
						   unsigned long address);
/* The open file behind @region, which has one, if @mm still maps it. Context: holds the mmap lock. */
struct file *jfrprof_region_open_file(const struct jfrprof_region *region, struct mm_struct *mm);
/* Whether @vma is still what @region was made from. Context: holds the mmap lock. */
bool jfrprof_region_matches(const struct jfrprof_session *session,
			    const struct jfrprof_region *region, const struct vm_area_struct *vma);

/*
 * Whether @snapshot still shows all of the current task's mappings, as far as can be told in bounded
 * time. @locked says that the mmap lock is held. Context: interrupts off.
 */
bool jfrprof_snapshot_is_current(const struct jfrprof_session *session,
				 const struct jfrprof_snapshot *snapshot, bool locked);

/* Who pays for the snapshots of @task's address space. */
static inline atomic_long_t *jfrprof_snapshot_account(struct jfrprof_session *session,
						      const struct task_struct *task)
{
	return &session->snapshots
			.accounts[hash_32(__kuid_val(task_uid(task)), JFRPROF_ACCOUNT_BITS)];
}

/* Replaces the snapshot in a space's @slot with @snapshot, or with none. Context: the session's lock. */
void jfrprof_snapshot_install(struct jfrprof_session *session, struct jfrprof_snapshot __rcu **slot,
			      struct jfrprof_snapshot *snapshot);

/*
 * Builds a snapshot of @mm from the spares and installs it in @slot. Returns false if the spares
 * or @account's share have run out, or @mm has too many mappings for an interrupt.
 * Context: interrupts off, holding @mm's mmap lock.
 */
bool jfrprof_snapshot_rebuild_atomic(struct jfrprof_session *session, struct mm_struct *mm,
				     atomic_long_t *account, struct jfrprof_snapshot __rcu **slot);
/* Fails with EBUSY (the mmap lock), ESRCH or ENOMEM. Context: may sleep. */
int jfrprof_snapshot_rebuild(struct jfrprof_session *session, struct mm_struct *mm,
			     atomic_long_t *account, struct jfrprof_snapshot __rcu **slot);

/* Context: these may sleep. */
void jfrprof_spares_refill(struct jfrprof_session *session);
/* Give the result to jfrprof_snapshots_free() after an RCU grace period. */
struct llist_node *jfrprof_snapshots_take_dead(struct jfrprof_session *session);
void jfrprof_snapshots_free(struct jfrprof_session *session, struct llist_node *dead);
void jfrprof_snapshots_init(struct jfrprof_session *session);
void jfrprof_snapshots_destroy(struct jfrprof_session *session);

/*
 * A walk stopped at @address for lack of a table. Holds the files that the reader may need to
 * finish it: all that have no table or, where they are too many to look at, the one at @address.
 * Context: any, holding the mmap lock of current.
 */
void jfrprof_snapshot_hold_for_walk(struct jfrprof_session *session,
				    const struct jfrprof_snapshot *snapshot, unsigned long address);
/* Whether that call holds all of its files, and not just the one at the address. */
bool jfrprof_snapshot_is_held_whole(const struct jfrprof_snapshot *snapshot);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A listener is an address space that has mapped the doorbell, whether or not any session records
 * it. It has a settings page of its own, and tells a session which libraries an idle process has.
 */
#ifndef JFRPROF_KMOD_CORE_LISTENER_H
#define JFRPROF_KMOD_CORE_LISTENER_H

#include <linux/mm_types.h>

/* Counted by the mappings of its address space; freed a grace period after the last. */
struct jfrprof_listener {
	struct hlist_node hash;
	const struct mm_struct *mm; /* only a key: each mapping is closed before the mm is freed */
	atomic_t traits;	    /* JFRPROF_THREAD_MALLOC_LIBRARY and JFRPROF_THREAD_JAMMED */
	/* Under listeners_lock. */
	unsigned int references;
	u32 generation;
	struct page *page; /* NULL until first read: most forked children exec at once */
	struct rcu_head rcu;
};

/*
 * Returns @mm's listener with a reference, and never fails. If it is new it takes after @parent,
 * which may be NULL. Context: holds @mm's mmap lock for writing.
 */
struct jfrprof_listener *jfrprof_listener_get(const struct mm_struct *mm,
					      const struct jfrprof_listener *parent);
void jfrprof_listener_put(struct jfrprof_listener *listener);

/* The listener's settings page with a reference, or NULL without memory. Context: may sleep. */
struct page *jfrprof_listener_get_page(struct jfrprof_listener *listener);

/* Context: RCU, or interrupts off. */
struct jfrprof_listener *jfrprof_listener_find(const struct mm_struct *mm);

/* An address space that is no listener has no traits, and takes none. */
u32 jfrprof_listener_traits(const struct mm_struct *mm);
void jfrprof_listener_add_traits(const struct mm_struct *mm, u32 traits);

/* Makes the process's libraries ask again what applies to them. Context: a task. */
void jfrprof_listener_notify(struct jfrprof_listener *listener);

#endif

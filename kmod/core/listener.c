// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hashtable.h>
#include <linux/mm.h>
#include <linux/slab.h>

#include "core/listener.h"
#include "uapi/jfrprof_emit.h"
#include "uapi/jfrprof_ring.h"

static DEFINE_HASHTABLE(listeners, 12);
static DEFINE_SPINLOCK(listeners_lock);

static u32 generation_after(u32 generation)
{
	return generation + 1 ?: 1;
}

struct jfrprof_listener *jfrprof_listener_find(const struct mm_struct *mm)
{
	struct jfrprof_listener *listener;

	hash_for_each_possible_rcu(listeners, listener, hash, (unsigned long)mm,
				   lockdep_is_held(&listeners_lock))
		if (listener->mm == mm)
			return listener;
	return NULL;
}

u32 jfrprof_listener_traits(const struct mm_struct *mm)
{
	const struct jfrprof_listener *listener;
	u32 traits;

	rcu_read_lock();
	listener = jfrprof_listener_find(mm);
	traits = listener ? atomic_read(&listener->traits) : 0;
	rcu_read_unlock();
	return traits;
}

void jfrprof_listener_add_traits(const struct mm_struct *mm, u32 traits)
{
	struct jfrprof_listener *listener;

	rcu_read_lock();
	listener = jfrprof_listener_find(mm);
	if (listener)
		atomic_or(traits, &listener->traits);
	rcu_read_unlock();
}

struct jfrprof_listener *jfrprof_listener_get(const struct mm_struct *mm,
					      const struct jfrprof_listener *parent)
{
	struct jfrprof_listener *listener;

	spin_lock(&listeners_lock);
	listener = jfrprof_listener_find(mm);
	if (listener)
		listener->references++;
	spin_unlock(&listeners_lock);
	if (listener)
		return listener;

	/* fork() has no way to hear of a failure. The mmap lock keeps a second one from being made. */
	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);
	listener->mm = mm;
	listener->references = 1;
	if (parent)
		atomic_set(&listener->traits,
			   atomic_read(&parent->traits) & ~JFRPROF_THREAD_JAMMED);
	spin_lock(&listeners_lock);
	/* A child has a copy of the answers that its parent was given, and must not trust them. */
	listener->generation = generation_after(parent ? parent->generation : 0);
	hash_add_rcu(listeners, &listener->hash, (unsigned long)mm);
	spin_unlock(&listeners_lock);
	return listener;
}

void jfrprof_listener_put(struct jfrprof_listener *listener)
{
	struct page *page = NULL;
	bool last;

	spin_lock(&listeners_lock);
	last = !--listener->references;
	if (last) {
		hash_del_rcu(&listener->hash);
		swap(page, listener->page);
	}
	spin_unlock(&listeners_lock);
	if (page)
		put_page(page);
	if (last)
		kfree_rcu(listener, rcu);
}

/* Context: listeners_lock. */
static void show_generation(const struct jfrprof_listener *listener)
{
	struct jfrprof_settings_page *settings = page_address(listener->page);

	/* The change first. Pairs with the library's read of the page before its query. */
	smp_store_release(&settings->generation, listener->generation);
}

struct page *jfrprof_listener_get_page(struct jfrprof_listener *listener)
{
	struct page *spare = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO), *page;

	spin_lock(&listeners_lock);
	if (!listener->page)
		swap(spare, listener->page);
	page = listener->page;
	if (page) {
		show_generation(listener);
		get_page(page);
	}
	spin_unlock(&listeners_lock);
	if (spare)
		put_page(spare);
	return page;
}

void jfrprof_listener_notify(struct jfrprof_listener *listener)
{
	spin_lock(&listeners_lock);
	listener->generation = generation_after(listener->generation);
	if (listener->page)
		show_generation(listener);
	spin_unlock(&listeners_lock);
}

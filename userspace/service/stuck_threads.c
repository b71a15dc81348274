// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/stuck_threads.h"

/* Without memory for the note, the wait only gets another dump. */
static void note(struct map *map, uint64_t thread_id, uint64_t value)
{
	struct map_slot *slot = map_insert(map, thread_id);

	if (slot)
		slot->value = value;
}

bool stuck_threads_had_dump(const struct stuck_threads *stuck, uint64_t thread_id,
			    uint64_t start_ns)
{
	const struct map_slot *slot = map_find(&stuck->dumped_waits, thread_id);

	return slot && start_ns <= slot->value;
}

bool stuck_threads_take_deadlock(struct stuck_threads *stuck, const struct waiters *waiters)
{
	bool is_new = false;

	for (size_t i = 0; i < waiters->list.count; i++) {
		const struct waiter *waiter = &waiters->list.items[i];
		const struct jfrprof_waiter *wait = &waiter->wait;
		const struct map_slot *dumped = map_find(&stuck->dumped_deadlocks, wait->thread_id);

		if (!waiter->is_deadlocked)
			continue;
		is_new |= !dumped || dumped->value != wait->lock;
		note(&stuck->dumped_deadlocks, wait->thread_id, wait->lock);
		note(&stuck->dumped_waits, wait->thread_id, wait->start_ns);
	}
	return is_new;
}

bool stuck_threads_take_stall(struct stuck_threads *stuck, const struct waiters *waiters,
			      uint64_t began_by_ns, bool skip_cycles)
{
	bool is_new = false;

	for (size_t i = 0; i < waiters->list.count; i++) {
		const struct waiter *waiter = &waiters->list.items[i];
		const struct jfrprof_waiter *wait = &waiter->wait;

		if (!wait->start_ns || wait->start_ns > began_by_ns ||
		    (skip_cycles && waiter->cycle_length) ||
		    stuck_threads_had_dump(stuck, wait->thread_id, wait->start_ns))
			continue;
		is_new = true;
		note(&stuck->dumped_waits, wait->thread_id, wait->start_ns);
	}
	return is_new;
}

void stuck_threads_forget(struct stuck_threads *stuck, uint64_t thread_id)
{
	map_remove(&stuck->dumped_waits, thread_id);
	map_remove(&stuck->dumped_deadlocks, thread_id);
}

void stuck_threads_free(struct stuck_threads *stuck)
{
	map_free(&stuck->dumped_waits);
	map_free(&stuck->dumped_deadlocks);
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The sampled blocks that have not been freed, by address space. Each is offered to two bounded
 * sets and kept while either wants it: a reservoir, whose weights estimate live bytes, and the
 * span queue, which picks old objects to show. Processes that have ended share a reservoir of their
 * own, so that months of their leftovers cannot crowd out the processes that still run.
 */
#ifndef JFRPROF_FEATURES_HEAP_LIVE_TABLE_H
#define JFRPROF_FEATURES_HEAP_LIVE_TABLE_H

#include "base/map.h"
#include "features/heap/reservoir.h"
#include "features/heap/span_queue.h"

struct live_space;

/* Lives in the caller's object, zeroed. */
struct live_block {
	struct heap_node weighted;
	struct span_node span;
	struct live_space *space; /* NULL once its process has ended */
	uint64_t id;
};

struct live_table {
	struct reservoir running;
	struct reservoir exited;
	struct span_queue old_objects;
	struct map spaces; /* id -> struct live_space */
	void (*release)(struct live_block *block);
	uint64_t running_bytes;	  /* held by processes that still run */
	uint64_t exited_bytes;	  /* held by processes when they ended */
	uint64_t discarded_bytes; /* neither known to be live nor known to be freed */
};

struct live_table_config {
	size_t capacity; /* of each reservoir: at least 1 */
	size_t queue_size;
	uint64_t seed;
	/* Called once for each added block, when the table has no more use for it. */
	void (*release)(struct live_block *block);
};

void live_table_init(struct live_table *table, const struct live_table_config *config);
void live_table_free(struct live_table *table);

/*
 * Takes @block over, and may release it at once. An older block with its id counts as freed.
 * @weight is at least 1.
 */
void live_table_add(struct live_table *table, struct live_block *block, uint64_t space_id,
		    uint64_t block_id, uint64_t weight);

/* NULL if the table does not have it, or if its process has ended. */
struct live_block *live_table_find(const struct live_table *table, uint64_t space_id,
				   uint64_t block_id);

/* The block was freed. Unknown ids are usual: most blocks that a child frees are its parent's. */
void live_table_remove(struct live_table *table, uint64_t space_id, uint64_t block_id);

/* The process ended: what it held stays, as its leak. */
void live_table_space_exited(struct live_table *table, uint64_t space_id);

/* exec() replaced the heap: nothing is held any more. */
void live_table_space_replaced(struct live_table *table, uint64_t space_id);

/* Frees were lost, so none of the blocks so far can be called a leak. Returns how many. */
size_t live_table_space_uncertain(struct live_table *table, uint64_t space_id);

/* The estimate of what one running process holds. */
uint64_t live_table_space_bytes(const struct live_table *table, uint64_t space_id);

#endif

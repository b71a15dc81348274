// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/live_table.h"

#include "base/macros.h"

struct live_space {
	struct map blocks; /* id -> struct live_block */
	uint64_t id;
	uint64_t bytes;
};

void live_table_init(struct live_table *table, const struct live_table_config *config)
{
	*table = (struct live_table){
		.spaces = MAP_INIT(MEM_LEAKS),
		.release = config->release,
	};
	reservoir_init(&table->running, config->capacity, MEM_LEAKS, config->seed);
	reservoir_init(&table->exited, config->capacity, MEM_LEAKS, ~config->seed);
	span_queue_init(&table->old_objects, config->queue_size);
}

static struct live_space *get_space(struct live_table *table, uint64_t id)
{
	struct live_space *space = map_get(&table->spaces, id);

	if (space)
		return space;
	space = mem_alloc(MEM_LEAKS, sizeof(*space));
	if (!space || map_put(&table->spaces, id, space)) {
		mem_free(MEM_LEAKS, space);
		return NULL;
	}
	*space = (struct live_space){ .blocks = MAP_INIT(MEM_LEAKS), .id = id };
	return space;
}

static void free_space(struct live_table *table, struct live_space *space)
{
	map_remove(&table->spaces, space->id);
	map_free(&space->blocks);
	mem_free(MEM_LEAKS, space);
}

static void account(struct live_table *table, const struct live_block *block, int64_t bytes)
{
	if (block->space) {
		block->space->bytes += bytes;
		table->running_bytes += bytes;
	} else {
		table->exited_bytes += bytes;
	}
}

static void release_if_unwanted(struct live_table *table, struct live_block *block)
{
	if (heap_node_is_linked(&block->weighted) || span_is_queued(&block->span))
		return;
	if (block->space)
		map_remove(&block->space->blocks, block->id);
	table->release(block);
}

static struct reservoir *reservoir_of(struct live_table *table, const struct live_block *block)
{
	return block->space ? &table->running : &table->exited;
}

/* Takes the block out of its reservoir. Returns the weight that it had there, or 0. */
static uint64_t unweigh(struct live_table *table, struct live_block *block)
{
	if (!heap_node_is_linked(&block->weighted))
		return 0;
	account(table, block, -block->weighted.key);
	reservoir_remove(reservoir_of(table, block), &block->weighted);
	return block->weighted.key;
}

/* May release this block or another. */
static void weigh(struct live_table *table, struct live_block *block, uint64_t weight)
{
	struct reservoir_merge merge =
		reservoir_add(reservoir_of(table, block), &block->weighted, weight);
	struct live_block *dropped;

	account(table, block, weight);
	if (!merge.dropped)
		return;
	dropped = container_of(merge.dropped, struct live_block, weighted);
	account(table, dropped, -merge.dropped->key);
	if (merge.heir)
		account(table, container_of(merge.heir, struct live_block, weighted),
			merge.dropped->key);
	else
		table->discarded_bytes += weight;
	release_if_unwanted(table, dropped);
}

static void remove_block(struct live_table *table, struct live_block *block)
{
	unweigh(table, block);
	span_queue_remove(&table->old_objects, &block->span);
	release_if_unwanted(table, block);
}

void live_table_add(struct live_table *table, struct live_block *block, uint64_t space_id,
		    uint64_t block_id, uint64_t weight)
{
	struct live_space *space = get_space(table, space_id);
	struct span_node *evicted;

	live_table_remove(table, space_id, block_id);
	if (!space || map_put(&space->blocks, block_id, block)) {
		table->discarded_bytes += weight;
		table->release(block);
		return;
	}
	block->space = space;
	block->id = block_id;
	evicted = span_queue_offer(&table->old_objects, &block->span, weight);
	if (evicted && evicted != &block->span)
		release_if_unwanted(table, container_of(evicted, struct live_block, span));
	weigh(table, block, weight);
}

struct live_block *live_table_find(const struct live_table *table, uint64_t space_id,
				   uint64_t block_id)
{
	const struct live_space *space = map_get(&table->spaces, space_id);

	return space ? map_get(&space->blocks, block_id) : NULL;
}

void live_table_remove(struct live_table *table, uint64_t space_id, uint64_t block_id)
{
	struct live_block *block = live_table_find(table, space_id, block_id);

	if (block)
		remove_block(table, block);
}

static void end_space(struct live_table *table, uint64_t space_id, bool keep_blocks)
{
	struct live_space *space = map_get(&table->spaces, space_id);

	if (!space)
		return;
	map_for_each(slot, &space->blocks)
	{
		struct live_block *block = slot->pointer;
		uint64_t weight = unweigh(table, block);

		block->space = NULL;
		if (!keep_blocks)
			remove_block(table, block);
		else if (weight)
			weigh(table, block, weight);
	}
	free_space(table, space);
}

void live_table_space_exited(struct live_table *table, uint64_t space_id)
{
	end_space(table, space_id, true);
}

void live_table_space_replaced(struct live_table *table, uint64_t space_id)
{
	end_space(table, space_id, false);
}

size_t live_table_space_uncertain(struct live_table *table, uint64_t space_id)
{
	const struct live_space *space = map_get(&table->spaces, space_id);
	size_t count = space ? space->blocks.count : 0;

	table->discarded_bytes += live_table_space_bytes(table, space_id);
	end_space(table, space_id, false);
	return count;
}

uint64_t live_table_space_bytes(const struct live_table *table, uint64_t space_id)
{
	const struct live_space *space = map_get(&table->spaces, space_id);

	return space ? space->bytes : 0;
}

static void free_reservoir(struct live_table *table, struct reservoir *reservoir)
{
	for (size_t count = reservoir_count(reservoir); count; count--)
		remove_block(table, container_of(reservoir_at(reservoir, count - 1),
						 struct live_block, weighted));
	reservoir_free(reservoir);
}

void live_table_free(struct live_table *table)
{
	free_reservoir(table, &table->running);
	free_reservoir(table, &table->exited);
	while (table->old_objects.oldest)
		remove_block(table,
			     container_of(table->old_objects.oldest, struct live_block, span));
	map_for_each(slot, &table->spaces)
	{
		struct live_space *space = slot->pointer;

		map_free(&space->blocks);
		mem_free(MEM_LEAKS, space);
	}
	map_free(&table->spaces);
	span_queue_free(&table->old_objects);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/shared_stacks.h"

#include <string.h>

#include "source/records.h"

#define BLOCK_BYTES 1024
/* With its slot in a map that may be mostly empty, and malloc's own. */
#define BLOCK_COST (sizeof(struct shared_block) + 4 * sizeof(struct map_slot))

struct shared_block {
	size_t references;
	uint64_t address;
	uint8_t bytes[BLOCK_BYTES];
};

static struct shared_block *hold_block(struct shared_stacks *stacks, uint64_t address,
				       const uint8_t *bytes)
{
	struct shared_block *block = map_get(&stacks->latest, address / BLOCK_BYTES);

	if (!block || memcmp(block->bytes, bytes, BLOCK_BYTES) != 0) {
		block = mem_alloc(MEM_PARKED, sizeof(*block));
		if (!block || map_put(&stacks->latest, address / BLOCK_BYTES, block)) {
			mem_free(MEM_PARKED, block);
			return NULL;
		}
		block->references = 0;
		block->address = address;
		memcpy(block->bytes, bytes, BLOCK_BYTES);
		stacks->bytes += BLOCK_COST;
	}
	block->references++;
	return block;
}

static void release_block(struct shared_stacks *stacks, struct shared_block *block)
{
	if (--block->references)
		return;
	if (map_get(&stacks->latest, block->address / BLOCK_BYTES) == block)
		map_remove(&stacks->latest, block->address / BLOCK_BYTES);
	mem_free(MEM_PARKED, block);
	stacks->bytes -= BLOCK_COST;
	if (!stacks->bytes)
		map_free(&stacks->latest);
}

struct shared_part *shared_part_take(struct shared_stacks *stacks,
				     const struct jfrprof_record *record)
{
	const struct jfrprof_pending *pending = raw_stack_pending(record_body(record));
	struct shared_part *part;
	size_t at, count;

	if (!raw_stack_is_pending(record_body(record)))
		return NULL;
	at = -pending->address % BLOCK_BYTES;
	count = pending->nr_bytes > at ? (pending->nr_bytes - at) / BLOCK_BYTES : 0;
	part = count ? mem_alloc(MEM_PARKED, sizeof(*part) + count * sizeof(void *)) : NULL;
	if (!part)
		return NULL;
	*part = (struct shared_part){ .offset = pending->bytes + at - (const uint8_t *)record };
	for (size_t i = 0; i < count; i++, at += BLOCK_BYTES) {
		part->blocks[i] = hold_block(stacks, pending->address + at, pending->bytes + at);
		if (!part->blocks[i])
			break;
		part->bytes += BLOCK_BYTES;
		stacks->bytes += sizeof(void *);
	}
	return part;
}

void shared_part_free(struct shared_stacks *stacks, struct shared_part *part)
{
	for (size_t i = 0; part && i < part->bytes / BLOCK_BYTES; i++) {
		stacks->bytes -= sizeof(void *);
		release_block(stacks, part->blocks[i]);
	}
	mem_free(MEM_PARKED, part);
}

void shared_part_leave_out(const struct shared_part *part, const struct jfrprof_record *record,
			   struct jfrprof_record *rest)
{
	size_t end = part->offset + part->bytes;

	memcpy(rest, record, part->offset);
	memcpy((char *)rest + part->offset, (const char *)record + end, record->size - end);
}

void shared_part_put_back(const struct shared_part *part, const struct jfrprof_record *rest,
			  struct jfrprof_record *record)
{
	char *at = mempcpy(record, rest, part->offset);

	for (size_t i = 0; i < part->bytes / BLOCK_BYTES; i++)
		at = mempcpy(at, part->blocks[i]->bytes, BLOCK_BYTES);
	memcpy(at, (const char *)rest + part->offset, rest->size - part->offset - part->bytes);
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/shared_stacks.h"

#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "source/records.h"

#define STACK_BLOCK_BYTES 256

struct shared_block {
	uint32_t references, size;
	uint64_t key;
	uint8_t bytes[];
};

/* With its slot in a map that is about half empty, and malloc's own. */
static size_t cost_of(const struct shared_block *block)
{
	return sizeof(*block) + block->size + 3 * sizeof(struct map_slot);
}

static struct shared_block *hold_block(struct shared_stacks *stacks, const void *bytes, size_t size)
{
	uint64_t key = hash_bytes(bytes, size) | 1;
	struct shared_block *block = map_get(&stacks->by_hash, key);

	if (!block || block->size != size || memcmp(block->bytes, bytes, size) != 0) {
		block = mem_alloc(MEM_PARKED, sizeof(*block) + size);
		if (!block || map_put(&stacks->by_hash, key, block)) {
			mem_free(MEM_PARKED, block);
			return NULL;
		}
		*block = (struct shared_block){ .size = size, .key = key };
		memcpy(block->bytes, bytes, size);
		stacks->bytes += cost_of(block);
	}
	block->references++;
	return block;
}

static void release_block(struct shared_stacks *stacks, struct shared_block *block)
{
	if (--block->references)
		return;
	if (map_get(&stacks->by_hash, block->key) == block)
		map_remove(&stacks->by_hash, block->key);
	stacks->bytes -= cost_of(block);
	mem_free(MEM_PARKED, block);
	if (!stacks->bytes)
		map_free(&stacks->by_hash);
}

static bool add_block(struct shared_stacks *stacks, struct shared_part *part,
		      struct shared_span *span, const void *bytes, size_t size)
{
	struct shared_block *block = hold_block(stacks, bytes, size);

	if (!block)
		return false;
	part->blocks[part->nr_blocks++] = block;
	part->bytes += size;
	span->bytes += size;
	stacks->bytes += sizeof(void *);
	return true;
}

struct shared_part *shared_part_take(struct shared_stacks *stacks,
				     const struct jfrprof_record *record)
{
	const struct jfrprof_pending *pending = raw_stack_pending(record_body(record));
	const uint8_t *start = (const uint8_t *)record;
	const struct jfrprof_code_copy *code;
	size_t at, count, nr_lines;
	struct shared_part *part;

	if (!raw_stack_is_pending(record_body(record)))
		return NULL;
	at = MIN(-pending->address % STACK_BLOCK_BYTES, pending->nr_bytes);
	count = (pending->nr_bytes - at) / STACK_BLOCK_BYTES;
	code = (const void *)(pending->bytes + pending->nr_bytes);
	nr_lines = pending->flags & JFRPROF_PENDING_HAS_CODE ? code->nr_lines : 0;
	if (!count && !nr_lines)
		return NULL;
	part = mem_alloc(MEM_PARKED, sizeof(*part) + (count + nr_lines) * sizeof(void *));
	if (!part)
		return NULL;
	*part = (struct shared_part){
		.stack.offset = pending->bytes + at - start,
		.code.offset = nr_lines ? (const uint8_t *)code->lines - start : record->size,
	};
	while (count-- &&
	       add_block(stacks, part, &part->stack, pending->bytes + at, STACK_BLOCK_BYTES))
		at += STACK_BLOCK_BYTES;
	for (size_t i = 0; i < nr_lines; i++)
		if (!add_block(stacks, part, &part->code, &code->lines[i], sizeof(code->lines[i])))
			break;
	return part;
}

void shared_part_free(struct shared_stacks *stacks, struct shared_part *part)
{
	for (size_t i = 0; part && i < part->nr_blocks; i++) {
		stacks->bytes -= sizeof(void *);
		release_block(stacks, part->blocks[i]);
	}
	mem_free(MEM_PARKED, part);
}

static size_t end_of(struct shared_span span)
{
	return span.offset + span.bytes;
}

void shared_part_leave_out(const struct shared_part *part, const struct jfrprof_record *record,
			   struct jfrprof_record *rest)
{
	const char *from = (const char *)record;
	char *to = mempcpy(rest, from, part->stack.offset);

	to = mempcpy(to, from + end_of(part->stack), part->code.offset - end_of(part->stack));
	memcpy(to, from + end_of(part->code), record->size - end_of(part->code));
}

/* Returns the block after those of @span. */
static struct shared_block *const *fill_span(char *record, struct shared_span span,
					     struct shared_block *const *block)
{
	for (char *at = record + span.offset; at < record + end_of(span); block++)
		at = mempcpy(at, (*block)->bytes, (*block)->size);
	return block;
}

void shared_part_put_back(const struct shared_part *part, const struct jfrprof_record *rest,
			  struct jfrprof_record *record)
{
	size_t between = part->code.offset - end_of(part->stack);
	const char *from = (const char *)rest;
	char *to = (char *)record;

	memcpy(to, from, part->stack.offset);
	from += part->stack.offset;
	memcpy(to + end_of(part->stack), from, between);
	memcpy(to + end_of(part->code), from + between, rest->size - end_of(part->code));
	fill_span(to, part->code, fill_span(to, part->stack, part->blocks));
}

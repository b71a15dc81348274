// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The key is an instruction's head. No head is the start of another, so the cache is asked for
 * ever longer runs of bytes until one is there.
 */
#include "symbols/x86_64/instruction_cache.h"

#include "base/macros.h"
#include "base/memory.h"

#define MAX_HEAD_SIZE 7
#define MIN_SLOT_BITS 8
#define MAX_SLOT_BITS 16
#define CODE_BYTES_PER_SLOT 16

struct slot {
	uint64_t key; /* 0 while free */
	uint16_t written;
	uint8_t kind, length, reg;
	bool is_relative;
	struct instruction_layout layout;
};

struct instruction_cache {
	unsigned int slot_bits;
	/* By an instruction's first two bytes, as far as there are slots: the head to try first. */
	uint8_t *shortest_head;
	struct slot slots[];
};

struct instruction_cache *instruction_cache_create(size_t code_bytes)
{
	struct instruction_cache *cache;
	unsigned int bits = MIN_SLOT_BITS;

	while (bits < MAX_SLOT_BITS && code_bytes >> bits > CODE_BYTES_PER_SLOT)
		bits++;
	cache = mem_calloc(MEM_UNWIND_TABLES, 1,
			   sizeof(*cache) + ((sizeof(struct slot) + 1) << bits));
	if (cache) {
		cache->slot_bits = bits;
		cache->shortest_head = (uint8_t *)&cache->slots[1U << bits];
	}
	return cache;
}

void instruction_cache_free(struct instruction_cache *cache)
{
	mem_free(MEM_UNWIND_TABLES, cache);
}

/* The first @head_size of @bytes, and then a 1 that tells heads of different sizes apart. */
static uint64_t key_of(uint64_t bytes, unsigned int head_size)
{
	uint64_t end = 1ULL << (8 * head_size);

	return (bytes & (end - 1)) | end;
}

static size_t slot_index(const struct instruction_cache *cache, uint64_t key)
{
	return key * 0x9e3779b97f4a7c15ULL >> (64 - cache->slot_bits);
}

static uint8_t *shortest_head(const struct instruction_cache *cache, uint64_t bytes)
{
	return &cache->shortest_head[bytes & ((1U << cache->slot_bits) - 1)];
}

bool instruction_cache_find(const struct instruction_cache *cache, const uint8_t *code, size_t size,
			    struct instruction *instruction)
{
	uint64_t bytes;

	if (size < sizeof(bytes))
		return false;
	memcpy(&bytes, code, sizeof(bytes));
	for (unsigned int head = MAX(*shortest_head(cache, bytes), 1); head <= MAX_HEAD_SIZE;
	     head++) {
		uint64_t key = key_of(bytes, head);
		const struct slot *slot = &cache->slots[slot_index(cache, key)];

		if (slot->key != key || slot->length > size)
			continue;
		*instruction = (struct instruction){
			.kind = slot->kind,
			.length = slot->length,
			.reg = slot->reg,
			.is_relative = slot->is_relative,
			.written = slot->written,
		};
		if (slot->kind != INSTRUCTION_PLAIN)
			instruction->amount = instruction_amount(code, slot->layout);
		return true;
	}
	return false;
}

bool instruction_cache_add(struct instruction_cache *cache, const uint8_t *code, size_t size,
			   struct instruction *instruction)
{
	struct instruction_layout layout;
	uint64_t bytes, key;
	uint8_t *shortest;

	if (!instruction_dissect(code, size, instruction, &layout))
		return false;
	if (size < sizeof(bytes) || layout.head_size > MAX_HEAD_SIZE)
		return true;
	memcpy(&bytes, code, sizeof(bytes));
	key = key_of(bytes, layout.head_size);
	cache->slots[slot_index(cache, key)] = (struct slot){
		.key = key,
		.written = instruction->written,
		.kind = instruction->kind,
		.length = instruction->length,
		.reg = instruction->reg,
		.is_relative = instruction->is_relative,
		.layout = layout,
	};
	shortest = shortest_head(cache, bytes);
	if (!*shortest || layout.head_size < *shortest)
		*shortest = layout.head_size;
	return true;
}

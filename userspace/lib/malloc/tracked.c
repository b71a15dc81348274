// SPDX-License-Identifier: MIT
/*
 * An address has one bucket in each of several tables, each four times the size of the one before
 * and touched only when needed. Nothing ever moves, so a search needs no care for other threads.
 *
 * Nothing can be mapped after start-up, and address space counts against a program's limits for
 * ulimit -v and mlockall(). So only the small tables are always there.
 */
#include "lib/malloc/tracked.h"

#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

#include "lib/core/system_call.h"

#define BUCKET_CELLS 8 /* one cache line of addresses */
#define FIRST_TABLE_BITS 7
#define NR_SMALL_TABLES 4 /* 87,040 cells in 1.3 MiB */
#define NR_TABLES 6	  /* 1.4 million cells in 21 MiB */
#define BUCKETS_BELOW(level) ((((size_t)1 << 2 * (level)) - 1) / 3 << FIRST_TABLE_BITS)
#define HIDDEN ((const void *)1)

/* Aligned to its size, so that a cell leads to its bucket. */
struct bucket {
	const void *_Atomic cells[BUCKET_CELLS];
	uint64_t ids[BUCKET_CELLS];
} __attribute__((aligned(128)));

_Atomic uint8_t tracked_filter[1U << (32 - FILTER_SHIFT)];

static struct bucket small_tables[BUCKETS_BELOW(NR_SMALL_TABLES)];
static struct bucket *_Atomic large_tables;
static struct bucket *_Atomic tables[NR_TABLES]; /* those in use so far */

static _Atomic uint8_t *filter_count(const void *address)
{
	return &tracked_filter[(uint32_t)(uintptr_t)address * FILTER_MULTIPLIER >> FILTER_SHIFT];
}

static unsigned int table_bits(unsigned int level)
{
	return FIRST_TABLE_BITS + 2 * level;
}

static struct bucket *bucket_of(unsigned int level, const void *address)
{
	uint64_t hash = (uintptr_t)address * 0x9e3779b97f4a7c15ULL;

	return &tables[level][hash >> (64 - table_bits(level))];
}

static uint64_t *id_of(const void *_Atomic *cell)
{
	struct bucket *bucket = (void *)((uintptr_t)cell & ~(sizeof(*bucket) - 1));

	return &bucket->ids[cell - bucket->cells];
}

void tracked_map_large_tables(void)
{
	size_t size = BUCKETS_BELOW(NR_TABLES) * sizeof(struct bucket) - sizeof(small_tables);
	long address = SYSTEM_CALL(mmap, NULL, size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (address >= 0)
		large_tables = (void *)address;
}

static bool begin_table(unsigned int level)
{
	if (level < NR_SMALL_TABLES)
		tables[level] = small_tables + BUCKETS_BELOW(level);
	else if (large_tables)
		tables[level] =
			large_tables + (BUCKETS_BELOW(level) - BUCKETS_BELOW(NR_SMALL_TABLES));
	return tables[level];
}

static const void *_Atomic *take_cell(const void *address)
{
	for (unsigned int level = 0; level < NR_TABLES; level++) {
		struct bucket *bucket;

		if (!tables[level] && !begin_table(level))
			break;
		bucket = bucket_of(level, address);
		for (unsigned int i = 0; i < BUCKET_CELLS; i++) {
			const void *empty = NULL;

			if (!bucket->cells[i] &&
			    atomic_compare_exchange_strong(&bucket->cells[i], &empty, address))
				return &bucket->cells[i];
		}
	}
	return NULL;
}

bool tracked_add(const void *address, uint64_t id)
{
	_Atomic uint8_t *count = filter_count(address);
	const void *_Atomic *cell = take_cell(address);
	uint8_t seen = *count;

	if (!cell)
		return false;
	*id_of(cell) = id;
	while (seen < UINT8_MAX)
		if (atomic_compare_exchange_weak(count, &seen, seen + 1))
			return true;
	*cell = NULL;
	return false;
}

struct tracked_slot tracked_find(const void *address)
{
	if (!address || !*filter_count(address))
		return (struct tracked_slot){ 0 };
	for (unsigned int level = 0; level < NR_TABLES && tables[level]; level++) {
		struct bucket *bucket = bucket_of(level, address);

#pragma GCC unroll 8
		for (unsigned int i = 0; i < BUCKET_CELLS; i++)
			if (bucket->cells[i] == address)
				return (struct tracked_slot){ address, &bucket->cells[i] };
	}
	return (struct tracked_slot){ 0 };
}

uint64_t tracked_remove(struct tracked_slot slot)
{
	uint64_t id = *id_of(slot.cell);

	*slot.cell = NULL;
	--*filter_count(slot.address);
	return id;
}

void tracked_hide(struct tracked_slot slot)
{
	if (slot.address)
		*slot.cell = HIDDEN;
}

void tracked_show(struct tracked_slot slot)
{
	if (slot.address)
		*slot.cell = slot.address;
}

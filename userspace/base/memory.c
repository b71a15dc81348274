// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct counter {
	atomic_size_t bytes;
	atomic_size_t peak;
};

static struct counter by_category[MEM_CATEGORY_COUNT];
static struct counter total;
static mem_gate *gate;

static const char *const category_names[MEM_CATEGORY_COUNT] = {
	[MEM_RECORDER] = "Recorder",
	[MEM_THREADS] = "Threads",
	[MEM_MAPPINGS] = "Mappings",
	[MEM_STACKS] = "Stacks",
	[MEM_PARKED] = "Parked Records",
	[MEM_UNWIND_TABLES] = "Unwind Tables",
	[MEM_SYMBOLS] = "Symbols",
	[MEM_READERS] = "File Readers",
	[MEM_CONSTANT_POOLS] = "Constant Pools",
	[MEM_OUTPUT] = "Output",
	[MEM_SETTINGS] = "Settings",
	[MEM_ALLOCATIONS] = "Allocation Sampling",
	[MEM_LEAKS] = "Leak Profiler",
	[MEM_RESIDENT] = "Resident Pages",
	[MEM_REPORT] = "Report",
};

static void counter_add(struct counter *counter, ssize_t delta)
{
	size_t bytes = atomic_fetch_add(&counter->bytes, delta) + delta;
	size_t peak = atomic_load(&counter->peak);

	while (bytes > peak && !atomic_compare_exchange_weak(&counter->peak, &peak, bytes))
		;
}

static struct mem_usage counter_read(struct counter *counter)
{
	return (struct mem_usage){ atomic_load(&counter->bytes), atomic_load(&counter->peak) };
}

void mem_account(enum mem_category category, ssize_t bytes)
{
	counter_add(&by_category[category], bytes);
	counter_add(&total, bytes);
}

void mem_set_gate(mem_gate *new_gate)
{
	gate = new_gate;
}

static bool may_grow(enum mem_category category, size_t bytes)
{
	return bytes <= PTRDIFF_MAX && (!gate || gate(category, bytes));
}

bool mem_reserve(enum mem_category category, size_t bytes)
{
	if (!may_grow(category, bytes))
		return false;
	mem_account(category, bytes);
	return true;
}

static void *accounted(enum mem_category category, void *block)
{
	if (block)
		mem_account(category, malloc_usable_size(block));
	return block;
}

void *mem_alloc(enum mem_category category, size_t size)
{
	return may_grow(category, size) ? accounted(category, malloc(size)) : NULL;
}

void *mem_calloc(enum mem_category category, size_t count, size_t size)
{
	return may_grow(category, count * size) ? accounted(category, calloc(count, size)) : NULL;
}

void *mem_realloc(enum mem_category category, void *block, size_t size)
{
	size_t old_size = malloc_usable_size(block);
	void *resized;

	if (size > old_size && !may_grow(category, size - old_size))
		return NULL;
	/* realloc() to size 0 frees and returns NULL, which would read as a failure. */
	resized = realloc(block, size ? size : 1);
	if (resized)
		mem_account(category, (ssize_t)(malloc_usable_size(resized) - old_size));
	return resized;
}

char *mem_strdup(enum mem_category category, const char *string)
{
	return may_grow(category, strlen(string)) ? accounted(category, strdup(string)) : NULL;
}

void mem_free(enum mem_category category, void *block)
{
	if (!block)
		return;
	mem_account(category, -(ssize_t)malloc_usable_size(block));
	free(block);
}

struct mem_usage mem_usage(enum mem_category category)
{
	return counter_read(&by_category[category]);
}

struct mem_usage mem_usage_total(void)
{
	return counter_read(&total);
}

const char *mem_category_name(enum mem_category category)
{
	return category_names[category];
}

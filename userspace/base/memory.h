/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Heap allocation that is accounted by category, with peaks. Any thread may call any function.
 * A block must be resized and freed under the category that it was allocated in.
 */
#ifndef JFRPROF_BASE_MEMORY_H
#define JFRPROF_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum mem_category {
	MEM_RECORDER, /* whatever a recording needs exactly once */
	MEM_THREADS,  /* threads and processes */
	MEM_MAPPINGS,
	MEM_STACKS, /* interned raw stacks */
	MEM_PARKED, /* records that wait for a table or for symbols */
	MEM_UNWIND_TABLES,
	MEM_SYMBOLS,
	MEM_READERS, /* what the processes that read the targets' files hold */
	MEM_CONSTANT_POOLS,
	MEM_OUTPUT, /* chunk buffers and the repository's index */
	MEM_SETTINGS,
	MEM_ALLOCATIONS,
	MEM_LEAKS,
	MEM_RESIDENT,
	MEM_REPORT,
	MEM_CATEGORY_COUNT
};

struct mem_usage {
	size_t bytes;
	size_t peak;
};

/* Like their libc namesakes: NULL on failure, and mem_realloc() then leaves @block alone. */
void *mem_alloc(enum mem_category category, size_t size);
void *mem_calloc(enum mem_category category, size_t count, size_t size);
void *mem_realloc(enum mem_category category, void *block, size_t size);
char *mem_strdup(enum mem_category category, const char *string);
void mem_free(enum mem_category category, void *block);

/* Is asked before a category grows by @bytes. If it says no, the allocation fails. */
typedef bool mem_gate(enum mem_category category, size_t bytes);

/* While the process has one thread. */
void mem_set_gate(mem_gate *gate);

/* Counts @bytes, as mem_account() does, if the gate lets them pass. */
bool mem_reserve(enum mem_category category, size_t bytes);

/* Counts memory that came from elsewhere, such as mmap(). Negative @bytes give it back. */
void mem_account(enum mem_category category, ssize_t bytes);

struct mem_usage mem_usage(enum mem_category category);
struct mem_usage mem_usage_total(void);
const char *mem_category_name(enum mem_category category);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "core/memory.h"

/* For more, kvzalloc() would reclaim and compact, and round up to a power of two uncounted. */
#define MAX_CONTIGUOUS_BYTES (PAGE_SIZE << PAGE_ALLOC_COSTLY_ORDER)

struct jfrprof_usage jfrprof_total_usage;

void jfrprof_memory_init(struct jfrprof_memory *memory)
{
	memory->memcg = get_mem_cgroup_from_mm(current->mm);
}

void jfrprof_memory_destroy(struct jfrprof_memory *memory)
{
	int kind;

	for (kind = 0; kind < JFRPROF_NR_MEMORY_KINDS; kind++) {
		long left = atomic_long_read(&memory->usage.bytes[kind]);

		if (left)
			pr_err("BUG: a session ended with %ld bytes of kind %d\n", left, kind);
	}
	mem_cgroup_put(memory->memcg);
}

static void add_usage(struct jfrprof_usage *usage, enum jfrprof_memory_kind kind, long bytes)
{
	long now = atomic_long_add_return(bytes, &usage->bytes[kind]);
	long peak = atomic_long_read(&usage->peak[kind]);

	while (now > peak && !atomic_long_try_cmpxchg(&usage->peak[kind], &peak, now))
		;
}

void jfrprof_memory_charge(struct jfrprof_memory *memory, enum jfrprof_memory_kind kind, long bytes)
{
	add_usage(&memory->usage, kind, bytes);
	add_usage(&jfrprof_total_usage, kind, bytes);
}

void *jfrprof_alloc(struct jfrprof_memory *memory, enum jfrprof_memory_kind kind, size_t bytes,
		    gfp_t gfp)
{
	/* Probes allocate in the target's context, and workers in nobody's. */
	struct mem_cgroup *previous = set_active_memcg(memory->memcg);
	void *object;

	gfp |= __GFP_ACCOUNT | __GFP_NOWARN;
	/* Rather fail than have the OOM killer make room. */
	if (!gfpflags_allow_blocking(gfp))
		object = kzalloc(bytes, gfp);
	else if (bytes <= MAX_CONTIGUOUS_BYTES)
		object = kvzalloc(bytes, gfp | __GFP_RETRY_MAYFAIL);
	else
		object = __vmalloc(bytes, gfp | __GFP_RETRY_MAYFAIL | __GFP_ZERO);
	set_active_memcg(previous);
	if (object)
		jfrprof_memory_charge(memory, kind, bytes);
	return object;
}

void jfrprof_free(struct jfrprof_memory *memory, enum jfrprof_memory_kind kind, void *object,
		  size_t bytes)
{
	if (!object)
		return;
	jfrprof_memory_charge(memory, kind, -(long)bytes);
	kvfree(object);
}

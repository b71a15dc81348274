/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's memory: charged to its creator's cgroup, and counted by kind. */
#ifndef JFRPROF_KMOD_CORE_MEMORY_H
#define JFRPROF_KMOD_CORE_MEMORY_H

#include <linux/atomic.h>
#include <linux/gfp.h>
#include <linux/memcontrol.h>

#include "uapi/jfrprof.h"

struct jfrprof_usage {
	atomic_long_t bytes[JFRPROF_NR_MEMORY_KINDS];
	atomic_long_t peak[JFRPROF_NR_MEMORY_KINDS];
};

struct jfrprof_memory {
	struct mem_cgroup *memcg;
	struct jfrprof_usage usage;
};

extern struct jfrprof_usage jfrprof_total_usage;

void jfrprof_memory_init(struct jfrprof_memory *memory);
void jfrprof_memory_destroy(struct jfrprof_memory *memory);
void jfrprof_memory_charge(struct jfrprof_memory *memory, enum jfrprof_memory_kind kind,
			   long bytes);

/* Returns zeroed memory or NULL. Context: a task, which sleeps only if @gfp allows. */
void *jfrprof_alloc(struct jfrprof_memory *memory, enum jfrprof_memory_kind kind, size_t bytes,
		    gfp_t gfp);
/* Accepts NULL. Context: a task; may sleep unless the memory came without GFP_KERNEL. */
void jfrprof_free(struct jfrprof_memory *memory, enum jfrprof_memory_kind kind, void *object,
		  size_t bytes);

#endif

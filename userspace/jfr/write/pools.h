/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Gives constants their keys, and collects the definitions that the next checkpoint must carry.
 * Private to the writer.
 *
 * Within a run a key keeps its meaning from chunk to chunk, because the JDK does not read a key
 * again that the chunk before defined. Stacks, methods and old objects are counted from a random
 * base, since some readers keep a key's meaning for a whole file, which may hold several runs. A
 * thread's key is its id where that is free, since
 * async-profiler's converter prints the key as the id. A module's key is a hash of its contents:
 * "jfr view" tells functions apart by their class's key, so it must survive a restart.
 */
#ifndef JFR_POOLS_H
#define JFR_POOLS_H

#include "jfr/write/constants.h"

#define JFR_THREAD_STATE_KEY 1

enum jfr_pool {
	JFR_POOL_FRAME_TYPE,
	JFR_POOL_THREAD_STATE,
	JFR_POOL_CLASS_LOADER,
	JFR_POOL_SYMBOL,
	JFR_POOL_CLASS,
	JFR_POOL_METHOD,
	JFR_POOL_STACK,
	JFR_POOL_THREAD_GROUP,
	JFR_POOL_THREAD,
	JFR_POOL_OLD_OBJECT,
	JFR_POOL_COUNT
};

struct jfr_pools {
	struct jfr_constants constants;
	/* Defined since the last checkpoint. */
	struct buffer entries[JFR_POOL_COUNT];
	uint32_t entry_count[JFR_POOL_COUNT];
	size_t entry_bytes;
	ARRAY(struct jfr_module *) new_modules;
	ARRAY(struct jfr_method *) new_functions; /* references to the methods with an address */

	uint32_t key_base; /* what the counted keys started after */
	uint32_t last_stack_key, last_method_key, last_object_key, last_spare_thread_key;
	uint32_t threads_in_chunk;
};

/* @seed differs from run to run. A run that @continues a repository gets keys from a wider range. */
void jfr_pools_init(struct jfr_pools *pools, uint64_t seed, bool continues);
void jfr_pools_free(struct jfr_pools *pools);

/* Drops what is pending. Returns whether keys start afresh because over @key_limit were used. */
bool jfr_pools_begin_chunk(struct jfr_pools *pools, uint32_t key_limit);

/* Defines a constant in the current chunk. Returns its key, or 0 (null) when out of memory. */
uint32_t jfr_pools_define(struct jfr_pools *pools, struct jfr_constant *constant);
uint32_t jfr_pools_class_key(struct jfr_pools *pools, const char *name);
uint32_t jfr_pools_empty_stack_key(struct jfr_pools *pools);
uint32_t jfr_pools_old_object_key(struct jfr_pools *pools, const struct jfr_old_object *object);

static inline uint32_t jfr_pools_key(struct jfr_pools *pools, void *handle)
{
	struct jfr_constant *constant = handle;

	if (!constant)
		return 0;
	return constant->chunk == pools->constants.chunk ? constant->key :
							   jfr_pools_define(pools, constant);
}

/* Appends the pending definitions as a checkpoint's pools. Clear them once they are written. */
void jfr_pools_append(const struct jfr_pools *pools, struct buffer *out);
void jfr_pools_clear(struct jfr_pools *pools);

#endif

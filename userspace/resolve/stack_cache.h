/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Named stacks by their raw frames. The leaf is keyed by its method: samples in one function
 * differ in nearly every leaf address, and would otherwise seldom be known. So a stack here has its
 * leaf at offset 0.
 */
#ifndef JFRPROF_RESOLVE_STACK_CACHE_H
#define JFRPROF_RESOLVE_STACK_CACHE_H

#include "base/intern.h"
#include "jfr/write/writer.h"
#include "source/records.h"

#define STACK_CACHE_GUESS_BITS 12

struct stack_cache {
	struct intern
		keys; /* each a struct jfrprof_stack whose first frame is from stack_cache_leaf() */
	ARRAY(struct jfr_stack *) by_key; /* references */
	struct jfrprof_stack *spelling;	  /* room to put a key together */
	unsigned int max_frames;	  /* that it has room for */
	/* The key last found, by a hash of a few frames. A right guess saves hashing them all. */
	uint32_t guesses[1 << STACK_CACHE_GUESS_BITS];
};

/* A line comes only with a Python frame, and goes into the bits that no pointer uses. */
static inline uint64_t stack_cache_leaf(const struct jfr_frame *leaf)
{
	return (uintptr_t)leaf->method | (uint64_t)leaf->line << 47;
}

int stack_cache_init(struct stack_cache *cache, size_t max_frames);
void stack_cache_clear(struct stack_cache *cache);
void stack_cache_free(struct stack_cache *cache);

/* Takes a reference to @named, unless there is no memory. A full cache starts afresh. */
void stack_cache_add(struct stack_cache *cache, const struct jfrprof_stack *raw, uint64_t leaf,
		     struct jfr_stack *named);

struct jfr_stack *stack_cache_search(struct stack_cache *cache, const struct jfrprof_stack *raw,
				     uint64_t leaf, uint32_t *guess);

/* @raw has at least one frame. Returns the cache's reference, or NULL. */
static inline __attribute__((always_inline)) struct jfr_stack *
stack_cache_find(struct stack_cache *cache, const struct jfrprof_stack *raw, uint64_t leaf)
{
	size_t nr_callers = raw->nr_kernel + raw->nr_user - 1u;
	uint64_t few = leaf + nr_callers;
	const struct jfrprof_stack *key;
	uint32_t *guess;

	if (nr_callers >= 2)
		few += raw->frames[1] * 3 + raw->frames[2] * 5 + raw->frames[nr_callers / 2 + 1];
	guess = &cache->guesses[few * HASH_MULTIPLIER >> (64 - STACK_CACHE_GUESS_BITS)];
	if (!*guess)
		return stack_cache_search(cache, raw, leaf, guess);
	key = intern_key(&cache->keys, *guess);
	if (memcmp(key, raw, sizeof(*raw)) || key->frames[0] != leaf ||
	    memcmp(key->frames + 1, raw->frames + 1, nr_callers * sizeof(raw->frames[0])))
		return stack_cache_search(cache, raw, leaf, guess);
	return cache->by_key.items[*guess - 1];
}

#endif

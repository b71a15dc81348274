// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/stack_cache.h"

#include <errno.h>

#define MAX_KEY_BYTES (4 << 20)

int stack_cache_init(struct stack_cache *cache, size_t max_frames)
{
	*cache = (struct stack_cache){
		.keys = INTERN_INIT(MEM_STACKS),
		.max_frames = max_frames,
		.spelling = mem_alloc(MEM_STACKS,
				      sizeof(struct jfrprof_stack) + max_frames * sizeof(__u64)),
	};
	return cache->spelling ? 0 : -ENOMEM;
}

void stack_cache_clear(struct stack_cache *cache)
{
	for (size_t i = 0; i < cache->by_key.count; i++)
		jfr_release(cache->by_key.items[i]);
	array_free(&cache->by_key, MEM_STACKS);
	intern_free(&cache->keys);
	memset(cache->guesses, 0, sizeof(cache->guesses));
}

void stack_cache_free(struct stack_cache *cache)
{
	stack_cache_clear(cache);
	mem_free(MEM_STACKS, cache->spelling);
	cache->spelling = NULL;
}

static const void *spell_key(struct stack_cache *cache, const struct jfrprof_stack *raw,
			     uint64_t leaf)
{
	memcpy(cache->spelling, raw, raw_stack_size(raw));
	cache->spelling->frames[0] = leaf;
	return cache->spelling;
}

struct jfr_stack *stack_cache_search(struct stack_cache *cache, const struct jfrprof_stack *raw,
				     uint64_t leaf, uint32_t *guess)
{
	uint32_t key = 0;

	if (raw->nr_kernel + raw->nr_user <= cache->max_frames)
		key = intern_find(&cache->keys, spell_key(cache, raw, leaf), raw_stack_size(raw));
	if (!key)
		return NULL;
	*guess = key;
	return cache->by_key.items[key - 1];
}

void stack_cache_add(struct stack_cache *cache, const struct jfrprof_stack *raw, uint64_t leaf,
		     struct jfr_stack *named)
{
	bool is_new;

	if (cache->keys.keys.size > MAX_KEY_BYTES)
		stack_cache_clear(cache);
	if (array_reserve(&cache->by_key, cache->by_key.count + 1, MEM_STACKS))
		return;
	intern_add(&cache->keys, spell_key(cache, raw, leaf), raw_stack_size(raw), &is_new);
	if (is_new)
		cache->by_key.items[cache->by_key.count++] = jfr_hold(named);
}

// SPDX-License-Identifier: MIT
#include <jfrprof.h>

#include "lib/core/emit.h"
#include "lib/core/random.h"

struct __attribute__((may_alias)) arena {
	struct sampler sampler;
	uintptr_t counted_to; /* the cursor, when the countdown was last brought up to date */
	uintptr_t end;
	/* Tracked blocks take consecutive ids from a random start, so that they need no list. */
	uint64_t first_id;
	uint64_t nr_tracked;
};

_Static_assert(sizeof(struct arena) <= sizeof(struct jfrprof_arena), "the public size is fixed");

/* Counts what the fast path took. A buffer's unused tail is never counted. */
static void catch_up(struct arena *arena, const void *cursor)
{
	uint64_t used = (uintptr_t)cursor - arena->counted_to;

	if (used < arena->sampler.countdown)
		arena->sampler.countdown -= used;
	arena->counted_to = (uintptr_t)cursor;
}

/* A block may end at the top; one that takes the countdown's last byte must pass it. */
static void *fake_top(const struct arena *arena)
{
	uint64_t room = arena->end - arena->counted_to;
	uint64_t unsampled = arena->sampler.countdown ? arena->sampler.countdown - 1 : 0;

	return (void *)(arena->counted_to + (unsampled < room ? unsampled : room));
}

void *jfrprof_arena_set_buffer(struct jfrprof_arena *state, const void *old_cursor, void *start,
			       void *end)
{
	struct arena *arena = (struct arena *)state;

	catch_up(arena, old_cursor);
	arena->counted_to = (uintptr_t)start;
	arena->end = (uintptr_t)end;
	return fake_top(arena);
}

static void sample(struct arena *arena, struct sampled_block *block)
{
	struct session_list hits;

	sampler_count(&arena->sampler, block->size, &hits);
	if (!hits.count)
		return;
	if (!arena->nr_tracked)
		arena->first_id = random_seed() >> 2 | 1ULL << 63; /* apart from malloc's ids */
	block->id = arena->first_id + arena->nr_tracked;
	block->tracked = emit_should_track(&hits);
	arena->nr_tracked += emit_alloc(block, &hits);
}

void *jfrprof_arena_allocated(struct jfrprof_arena *state, const void *old_cursor,
			      const void *block, size_t size)
{
	struct arena *arena = (struct arena *)state;
	struct sampled_block sampled = {
		.address = block,
		.size = size,
		.kind = JFRPROF_ALLOC_ARENA,
		.caller_stack = __builtin_dwarf_cfa(),
	};

	catch_up(arena, old_cursor);
	if (block == old_cursor && size <= arena->end - arena->counted_to)
		arena->counted_to += size;
	if (size < arena->sampler.countdown)
		arena->sampler.countdown -= size;
	else
		sample(arena, &sampled);
	return fake_top(arena);
}

void jfrprof_arena_reset(struct jfrprof_arena *state)
{
	struct arena *arena = (struct arena *)state;

	while (arena->nr_tracked)
		emit_free(arena->first_id + --arena->nr_tracked, 0);
}

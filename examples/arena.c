// SPDX-License-Identifier: MIT
/*
 * A bump allocator that jfrprof can sample, with no work added to its fast path.
 *
 *	cc arena.c $(pkg-config --cflags --libs jfrprof) -o arena
 *	jfrprof record --alloc 64k --leaks -o arena.jfr -- ./arena
 */
#include <jfrprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_SIZE (64 * 1024)

struct buffer {
	struct buffer *previous;
	char data[];
};

struct arena {
	char *cursor;
	char *top; /* the fake one */
	char *end;
	struct buffer *buffers;
	struct jfrprof_arena profile;
};

__attribute__((noinline)) static void add_buffer(struct arena *arena, size_t size)
{
	struct buffer *buffer = malloc(sizeof(*buffer) + size);

	if (!buffer)
		abort();
	buffer->previous = arena->buffers;
	arena->buffers = buffer;
	arena->end = buffer->data + size;
	arena->top =
		jfrprof_arena_set_buffer(&arena->profile, arena->cursor, buffer->data, arena->end);
	arena->cursor = buffer->data;
}

/* Either the buffer is full, or the profiler wants to see this block. */
static void *arena_alloc_slowly(struct arena *arena, size_t size)
{
	char *block;

	if (size > (size_t)(arena->end - arena->cursor))
		add_buffer(arena, size > BUFFER_SIZE ? size : BUFFER_SIZE);
	block = arena->cursor;
	arena->top = jfrprof_arena_allocated(&arena->profile, arena->cursor, block, size);
	arena->cursor += size;
	return block;
}

static inline void *arena_alloc(struct arena *arena, size_t size)
{
	char *block = arena->cursor;

	size = (size + 7) & ~(size_t)7;
	if (size > (size_t)(arena->top - block))
		return arena_alloc_slowly(arena, size);
	arena->cursor += size;
	return block;
}

static void arena_free_all(struct arena *arena)
{
	jfrprof_arena_reset(&arena->profile);
	while (arena->buffers) {
		struct buffer *previous = arena->buffers->previous;

		free(arena->buffers);
		arena->buffers = previous;
	}
	jfrprof_arena_set_buffer(&arena->profile, arena->cursor, NULL, NULL);
	arena->cursor = arena->top = arena->end = NULL;
}

/* A server in miniature: each request uses scratch memory, and leaves a little in a cache. */
#define REQUESTS 2000
#define TOKENS 1000
#define TOKEN_SIZE 24
#define ENTRY_SIZE 8000

__attribute__((noinline)) static void parse_request(struct arena *scratch)
{
	for (int i = 0; i < TOKENS; i++)
		memset(arena_alloc(scratch, TOKEN_SIZE), 't', TOKEN_SIZE);
}

__attribute__((noinline)) static void cache_result(struct arena *cache)
{
	*(char *)arena_alloc(cache, ENTRY_SIZE) = 'e';
}

int main(void)
{
	static struct arena scratch, cache;

	for (int i = 0; i < REQUESTS; i++) {
		JFRPROF_SCOPE("request");

		parse_request(&scratch);
		cache_result(&cache);
		arena_free_all(&scratch);
	}
	printf("parse_request %d\n", REQUESTS * TOKENS * TOKEN_SIZE);
	printf("cache_result %d\n", REQUESTS * ENTRY_SIZE);
	return 0;
}

/* SPDX-License-Identifier: MIT */
/*
 * Latency scopes and arena sampling for the jfrprof flight recorder. Link with -ljfrprof.
 * For C99 or C++11 and later, with gcc or clang.
 *
 * Nothing here fails, allocates, takes a lock or changes errno, and without a recording, or
 * without the kernel module, nothing here has any effect.
 */
#ifndef JFRPROF_H
#define JFRPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/*
 * Scopes
 *
 * A scope becomes a jfrprof.Latency event when it ends, if it lasted as long as the threshold.
 * Scopes may nest, and may be used in signal handlers.
 */

/* A name is copied when its scope begins, and cut to this many bytes of whole characters. */
#define JFRPROF_SCOPE_NAME_MAX 127

/* The members are private. A scope may be copied, and ended by another thread. */
struct jfrprof_scope {
	uint64_t start_ns; /* 0 while nothing is being timed */
	char name[JFRPROF_SCOPE_NAME_MAX + 1];
};

struct jfrprof_scope jfrprof_scope_begin(const char *name);

/* Ending a scope again does nothing. */
void jfrprof_scope_end(struct jfrprof_scope *scope);

/*
 * Times the rest of the enclosing block, however it is left, except by longjmp(). C code that a
 * C++ exception passes through needs -fexceptions.
 */
#define JFRPROF_SCOPE(name) JFRPROF_SCOPE_NUMBERED_(name, __COUNTER__)

/*
 * Arenas
 *
 * A bump allocator compares its cursor with a fake top, which these calls return, in place of its
 * buffer's end. The fake top lies before the next byte to be sampled, so the fast path gains no
 * work: only a block that passes it, on the slow path, is shown to the profiler.
 *
 * Calls for one arena must not overlap. Its state may be moved, but not used in two copies.
 */

/* Zeroed before its first use; the contents are private. */
struct jfrprof_arena {
	uint64_t opaque[64];
};

/*
 * The arena leaves its buffer, if it had one, at @old_cursor and goes on from @start to @end.
 * Returns the fake top.
 */
void *jfrprof_arena_set_buffer(struct jfrprof_arena *arena, const void *old_cursor, void *start,
			       void *end);

/*
 * The slow path took @size bytes at @block, padding included: either from the buffer, where
 * @block is @old_cursor, or from elsewhere, leaving the cursor there. Returns the fake top.
 */
void *jfrprof_arena_allocated(struct jfrprof_arena *arena, const void *old_cursor,
			      const void *block, size_t size);

/*
 * Every block so far is freed. Call it before an arena is destroyed too, or its blocks show as
 * leaks. To start over in the same buffer, go on with jfrprof_arena_set_buffer().
 */
void jfrprof_arena_reset(struct jfrprof_arena *arena);

/* The rest is private: it keeps a scope down to a few loads while nothing records it. */

extern struct jfrprof_scope_gate {
	const volatile uint32_t *generation;
	uint32_t idle_generation; /* one in which no recording wants this process's scopes */
} jfrprof_scope_gate;

struct jfrprof_scope jfrprof_scope_open(const char *name) __attribute__((__nothrow__));
void jfrprof_scope_close(struct jfrprof_scope scope) __attribute__((__nothrow__));

#pragma GCC visibility pop

#define JFRPROF_SCOPE_NUMBERED_(name, number) JFRPROF_SCOPE_DECLARE_(name, number)
#define JFRPROF_SCOPE_DECLARE_(name, number)                                  \
	struct jfrprof_scope jfrprof_scope_##number                           \
		__attribute__((__cleanup__(jfrprof_scope_end), __unused__)) = \
			jfrprof_scope_begin(name)

#ifndef JFRPROF_OUT_OF_LINE_
#define JFRPROF_INLINE_ extern __inline__ __attribute__((__gnu_inline__, __always_inline__))

JFRPROF_INLINE_ struct jfrprof_scope jfrprof_scope_begin(const char *name)
{
	struct jfrprof_scope scope;

	if (__builtin_expect(*jfrprof_scope_gate.generation != jfrprof_scope_gate.idle_generation,
			     0))
		return jfrprof_scope_open(name);
	scope.start_ns = 0;
	return scope;
}

JFRPROF_INLINE_ void jfrprof_scope_end(struct jfrprof_scope *scope)
{
	if (__builtin_expect(scope->start_ns != 0, 0)) {
		jfrprof_scope_close(*scope);
		scope->start_ns = 0;
	}
}
#endif

#ifdef __cplusplus
}
#endif

#endif

// SPDX-License-Identifier: MIT
/*
 * Links each function to the definition that comes next. The C++ operators take some care, so that
 * each block is counted once: most get their memory from malloc() and are simply passed on, while
 * those of an allocator such as tcmalloc go around malloc() and have to be watched.
 */
#include "lib/malloc/functions.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "lib/core/c_library.h"
#include "lib/malloc/lookup.h"
#include "lib/malloc/slow_path.h"

_Static_assert(offsetof(struct function, next) == FUNCTION_NEXT, "see x86_64/entry.S");
_Static_assert(offsetof(struct function, route) == FUNCTION_ROUTE, "see x86_64/entry.S");

#define STUB(name) __attribute__((visibility("hidden"))) void *name(uintptr_t, uintptr_t, uintptr_t)

#define DEFINE_ALLOCATOR(symbol, size, alloc_kind)  \
	struct function function_##symbol = {       \
		.name = #symbol,                    \
		.kind = JFRPROF_ALLOC_##alloc_kind, \
		.size_argument = size,              \
	};
#define DEFINE_OPERATOR(symbol, ...)                                                               \
	STUB(first_##symbol);                                                                      \
	STUB(watched_##symbol);                                                                    \
	struct function function_##symbol = {                                                      \
		.route = first_##symbol, .watched = watched_##symbol, .name = #symbol, __VA_ARGS__ \
	};
#define DEFINE_NEW(symbol, alloc_kind, aligned, matching_delete)                                \
	DEFINE_OPERATOR(symbol, .kind = JFRPROF_ALLOC_##alloc_kind, .takes_alignment = aligned, \
			.release = &function_##matching_delete)
#define ADDRESS_OF(symbol, ...) &function_##symbol,

/* clang-format off */
PLAIN_ALLOCATORS(DEFINE_ALLOCATOR)
DEFINE_ALLOCATOR(calloc, 1, CALLOC)
DEFINE_ALLOCATOR(realloc, 1, REALLOC)
NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_OPERATOR)

/* Allocators need no such stub: a thread's first block always takes the slow path. */
STUB(first_free);
struct function function_free = { .next = first_free, .name = "free" };

static struct function *const allocator_functions[] = {
	PLAIN_ALLOCATORS(ADDRESS_OF) &function_calloc, &function_realloc, &function_free, NULL
};
/* clang-format on */

static _Atomic bool allocator_resolved;
static any_function _Atomic libstdcxx_new;

/* Calls @function with the countdown out of reach, and tells whether that allocated through us. */
static void *call_uncounted(any_function function, uintptr_t a, uintptr_t b, uintptr_t c,
			    bool *allocated)
{
	uint64_t countdown = thread_state.sampler.countdown;
	void *result;

	thread_state.sampler.countdown = UINT64_MAX;
	result = function(a, b, c);
	*allocated = thread_state.sampler.countdown != UINT64_MAX;
	thread_state.sampler.countdown = countdown;
	return result;
}

/* musl builds these on its public malloc() or aligned_alloc(), which would count a block again. */
#define NESTED_IN_MUSL(X) X(calloc) X(memalign) X(posix_memalign) X(valloc)
#define DEFINE_UNCOUNTED(symbol)                                               \
	static any_function _Atomic musl_##symbol;                             \
	static void *uncounted_##symbol(uintptr_t a, uintptr_t b, uintptr_t c) \
	{                                                                      \
		return call_uncounted(musl_##symbol, a, b, c, &(bool){ 0 });   \
	}
#define PASS_ON_UNCOUNTED(symbol)             \
	if (function == &function_##symbol) { \
		musl_##symbol = next;         \
		return uncounted_##symbol;    \
	}

NESTED_IN_MUSL(DEFINE_UNCOUNTED)

static any_function next_allocator_function(const struct function *function)
{
	any_function next = lookup_next(function->name).address;

	if (c_library_is_musl()) {
		NESTED_IN_MUSL(PASS_ON_UNCOUNTED)
	}
	return next;
}

void functions_resolve_allocator(void)
{
	if (allocator_resolved)
		return;
	for (struct function *const *function = allocator_functions; *function; function++)
		(*function)->next = next_allocator_function(*function);
	free_routes[0] = function_free.next;
	allocator_resolved = true;
}

/* What libstdc++ does, but with no frame between the caller and the sample. */
static void *new_from_malloc(uintptr_t size, uintptr_t b, uintptr_t c)
{
	return function_malloc.next(size ?: 1, b, c) ?: libstdcxx_new(size, b, c);
}

static struct definition lookup_anywhere(const char *name)
{
	struct definition next = lookup_next(name);

	return next.address ? next : lookup_in_plugins(name);
}

/* Allocates one block, to see whether that moves the countdown. */
static bool goes_around_malloc(const struct function *function, any_function allocate)
{
	any_function release = lookup_anywhere(function->release->name).address;
	uintptr_t alignment = 64; /* or a nothrow tag, which is never read */
	bool used_malloc;
	void *block = call_uncounted(allocate, 1, alignment, alignment, &used_malloc);

	if (release)
		release((uintptr_t)block, alignment, 0);
	return !used_malloc;
}

/* dlopen() is looked up: linking to it would tie the library to glibc 2.34 or later. */
static void keep_loaded(const char *path)
{
	__typeof__(dlopen) *open_object = lookup_next("dlopen").address;

	if (open_object)
		open_object(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* Returns whether @next is a definition at all. */
static bool resolve_operator(struct function *function, struct definition next)
{
	bool is_libstdcxx, watch;

	if (!next.address)
		return false;
	/* A plugin must now stay loaded. libstdc++ does anyway, since it has unique symbols. */
	is_libstdcxx = strstr(next.object_path, "/libstdc++.so");
	if (next.in_plugin && !is_libstdcxx)
		keep_loaded(next.object_path);

	if (function == &function__Znwm && is_libstdcxx && !lookup_next("malloc").overridden) {
		libstdcxx_new = next.address;
		next.address = new_from_malloc;
		watch = true;
	} else {
		watch = next.object_defines_malloc &&
			(!function->release || goes_around_malloc(function, next.address));
	}
	function->next = next.address;
	function->route = watch ? function->watched : function->next;
	return true;
}

static void *aligned_new_from_libc(uintptr_t size, uintptr_t alignment, uintptr_t tag)
{
	(void)tag;
	return aligned_alloc(alignment, size);
}

any_function function_resolve(struct function *function)
{
	functions_resolve_allocator();
	if (function == &function_free)
		return function->next;
	if (resolve_operator(function, lookup_anywhere(function->name)))
		return function->route;
	/* There is no C++ runtime: the caller has a weak reference, which this library met. */
	if (function->takes_alignment)
		return aligned_new_from_libc;
	return function->release ? (void *)malloc : (void *)free;
}

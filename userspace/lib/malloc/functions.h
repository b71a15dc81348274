/* SPDX-License-Identifier: MIT */
/* The functions that the library stands in for, listed once for both the C and the assembly. */
#ifndef JFRPROF_LIB_FUNCTIONS_H
#define JFRPROF_LIB_FUNCTIONS_H

/* X(symbol, which argument is the size, JFRPROF_ALLOC_ kind) */
#define PLAIN_ALLOCATORS(X)           \
	X(malloc, 0, MALLOC)          \
	X(aligned_alloc, 1, ALIGNED)  \
	X(memalign, 1, ALIGNED)       \
	X(posix_memalign, 2, ALIGNED) \
	X(valloc, 0, ALIGNED)         \
	X(pvalloc, 0, ALIGNED)

/* X(symbol, JFRPROF_ALLOC_ kind, whether it takes an alignment, the matching delete) */
#define NEW_OPERATORS(X)                                                     \
	X(_Znwm, NEW, 0, _ZdlPv)                                             \
	X(_Znam, NEW_ARRAY, 0, _ZdaPv)                                       \
	X(_ZnwmRKSt9nothrow_t, NEW, 0, _ZdlPv)                               \
	X(_ZnamRKSt9nothrow_t, NEW_ARRAY, 0, _ZdaPv)                         \
	X(_ZnwmSt11align_val_t, NEW, 1, _ZdlPvSt11align_val_t)               \
	X(_ZnamSt11align_val_t, NEW_ARRAY, 1, _ZdaPvSt11align_val_t)         \
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, NEW, 1, _ZdlPvSt11align_val_t) \
	X(_ZnamSt11align_val_tRKSt9nothrow_t, NEW_ARRAY, 1, _ZdaPvSt11align_val_t)

#define DELETE_OPERATORS(X)                    \
	X(_ZdlPv)                              \
	X(_ZdaPv)                              \
	X(_ZdlPvm)                             \
	X(_ZdaPvm)                             \
	X(_ZdlPvRKSt9nothrow_t)                \
	X(_ZdaPvRKSt9nothrow_t)                \
	X(_ZdlPvSt11align_val_t)               \
	X(_ZdaPvSt11align_val_t)               \
	X(_ZdlPvmSt11align_val_t)              \
	X(_ZdaPvmSt11align_val_t)              \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

/*
 * X(symbol, which argument is the block): the calls by which glibc, jemalloc, tcmalloc and mimalloc
 * can free a block of malloc(). They are not exported; see redirect.h.
 */
#define OWN_RELEASES(X)                      \
	X(__libc_free, 0)                    \
	X(__libc_cfree, 0)                   \
	X(__libc_realloc, 0)                 \
	X(dallocx, 0)                        \
	X(sdallocx, 0)                       \
	X(rallocx, 0)                        \
	X(tc_free, 0)                        \
	X(tc_free_sized, 0)                  \
	X(tc_cfree, 0)                       \
	X(tc_realloc, 0)                     \
	X(tc_delete, 0)                      \
	X(tc_delete_sized, 0)                \
	X(tc_delete_nothrow, 0)              \
	X(tc_delete_aligned, 0)              \
	X(tc_delete_sized_aligned, 0)        \
	X(tc_delete_aligned_nothrow, 0)      \
	X(tc_deletearray, 0)                 \
	X(tc_deletearray_sized, 0)           \
	X(tc_deletearray_nothrow, 0)         \
	X(tc_deletearray_aligned, 0)         \
	X(tc_deletearray_sized_aligned, 0)   \
	X(tc_deletearray_aligned_nothrow, 0) \
	X(mi_free, 0)                        \
	X(mi_cfree, 0)                       \
	X(mi_free_size, 0)                   \
	X(mi_free_aligned, 0)                \
	X(mi_free_size_aligned, 0)           \
	X(mi_realloc, 0)                     \
	X(mi_reallocn, 0)                    \
	X(mi_reallocf, 0)                    \
	X(mi_reallocarray, 0)                \
	X(mi_rezalloc, 0)                    \
	X(mi_recalloc, 0)                    \
	X(mi_realloc_aligned, 0)             \
	X(mi_realloc_aligned_at, 0)          \
	X(mi_rezalloc_aligned, 0)            \
	X(mi_rezalloc_aligned_at, 0)         \
	X(mi_recalloc_aligned, 0)            \
	X(mi_recalloc_aligned_at, 0)         \
	X(mi_aligned_recalloc, 0)            \
	X(mi_aligned_offset_recalloc, 0)     \
	X(mi_new_realloc, 0)                 \
	X(mi_new_reallocn, 0)                \
	X(reallocf, 0)                       \
	X(vfree, 0)                          \
	X(mi_heap_realloc, 1)                \
	X(mi_heap_reallocn, 1)               \
	X(mi_heap_reallocf, 1)               \
	X(mi_heap_rezalloc, 1)               \
	X(mi_heap_recalloc, 1)               \
	X(mi_heap_realloc_aligned, 1)        \
	X(mi_heap_realloc_aligned_at, 1)     \
	X(mi_heap_rezalloc_aligned, 1)       \
	X(mi_heap_rezalloc_aligned_at, 1)    \
	X(mi_heap_recalloc_aligned, 1)       \
	X(mi_heap_recalloc_aligned_at, 1)

/* The filter of tracked blocks: a count for each value of (address * MULTIPLIER) >> SHIFT. */
#define FILTER_MULTIPLIER 0x61c88647
#define FILTER_SHIFT 16 /* of a 32-bit product */

/* For the assembly; functions.c checks them. */
#define FUNCTION_NEXT 0
#define FUNCTION_ROUTE 8

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

#include "uapi/jfrprof_emit.h"

/* Each of them takes three words at most and returns one at most, all in registers. */
typedef void *(*any_function)(uintptr_t a, uintptr_t b, uintptr_t c);

struct function {
	any_function _Atomic next;  /* the definition that the program would have used */
	any_function _Atomic route; /* operators only: @watched, @next, or a stub that decides */
	any_function watched;	    /* operators only: the fast path, which ends in @next */
	const char *name;
	struct function *release; /* new operators only */
	enum jfrprof_alloc_kind kind;
	uint8_t size_argument;
	bool takes_alignment;
};

#define DECLARE_FUNCTION(symbol, ...) extern struct function function_##symbol;
#pragma GCC visibility push(hidden)
PLAIN_ALLOCATORS(DECLARE_FUNCTION)
NEW_OPERATORS(DECLARE_FUNCTION)
DELETE_OPERATORS(DECLARE_FUNCTION)
extern struct function function_calloc, function_realloc, function_free;
/* Where free() goes on, by the filter's count. The first is function_free.next. */
extern any_function _Atomic free_routes[UINT8_MAX + 1];
#pragma GCC visibility pop

/* Finds the next malloc family, unless that is done. It allocates nothing. */
void functions_resolve_allocator(void);

/* For the assembly: where a first call of free() or of an operator goes on. */
any_function function_resolve(struct function *function);

#endif
#endif

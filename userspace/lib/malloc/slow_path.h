/* SPDX-License-Identifier: MIT */
/* Where the assembly jumps with a block that may be sampled or may be tracked. */
#ifndef JFRPROF_LIB_SLOW_PATH_H
#define JFRPROF_LIB_SLOW_PATH_H

#include "lib/core/sampler.h"
#include "lib/malloc/functions.h"

struct thread_state {
	struct sampler sampler; /* first, and its countdown first in it */
	bool counting;		/* so that a signal handler's blocks leave the sampler alone */
};

/* The other models of thread-local storage may call malloc(). */
#define INITIAL_EXEC __attribute__((tls_model("initial-exec")))

extern __thread struct thread_state thread_state INITIAL_EXEC;

/* Each takes the arguments of @function and gives its result. */
void *allocate_slowly(uintptr_t a, uintptr_t b, uintptr_t c, struct function *function);
void *reallocate_slowly(uintptr_t old, uintptr_t size, uintptr_t c, struct function *function);
void *release_slowly(uintptr_t block, uintptr_t b, uintptr_t c, struct function *function);

/* Reports the free of @block if it is tracked. */
void forget_block(const void *block);

#endif

// SPDX-License-Identifier: MIT
#include "lib/malloc/start_up.h"

#include <stddef.h>

#include "lib/core/query.h"
#include "lib/malloc/lookup.h"
#include "lib/malloc/redirect.h"
#include "lib/malloc/slow_path.h"
#include "lib/malloc/tracked.h"

/* From this interval up, the tables that are always there cover a heap of 16 GiB. */
#define COARSE_INTERVAL (256 << 10)

/* glibc's pthread_atfork() is linked statically and calls the first; musl has only the second. */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		      void *object) __attribute__((weak));
int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
	__attribute__((weak));

uint32_t query_library = JFRPROF_LIBRARY_MALLOC;

static bool wants_many_frees(const struct jfrprof_query *answer)
{
	for (unsigned int i = 0; i < answer->out_nr_samplers; i++)
		if ((answer->out_samplers[i].flags & JFRPROF_SAMPLER_FREES) &&
		    answer->out_samplers[i].interval_bytes < COARSE_INTERVAL)
			return true;
	return false;
}

void start_up(void)
{
	static _Atomic bool started;
	struct jfrprof_query answer;

	functions_resolve_allocator();
	if (started || atomic_exchange(&started, true))
		return;
	if (lookup_in_program("malloc"))
		query_library |= JFRPROF_LIBRARY_OWN_MALLOC;
	else if (lookup_next("malloc").overridden)
		query_library |= JFRPROF_LIBRARY_MALLOC_AHEAD;
	device_connect();
	query_samplers(&answer);
	if (wants_many_frees(&answer))
		tracked_map_large_tables();
}

/* The child must not repeat its parent's draws. */
static void start_over_after_fork(void)
{
	thread_state = (struct thread_state){ 0 };
}

/* Runs ahead of every other constructor, libc's too, any of which could install a filter. */
__attribute__((constructor)) static void construct(void)
{
	start_up();
	if (device_is_connected())
		redirect_allocator_calls();
	if (__register_atfork)
		__register_atfork(NULL, NULL, start_over_after_fork, NULL);
	else
		pthread_atfork(NULL, NULL, start_over_after_fork);
}

// SPDX-License-Identifier: MIT
#include "lib/core/query.h"

#include "lib/core/random.h"

/*
 * A sequence lock: odd while being written, and for good in a child that was forked just then.
 * Whoever finds it odd asks the kernel instead.
 */
static _Atomic uint32_t cache_sequence;
static _Atomic uint64_t cache_epoch;
static struct jfrprof_query cache;

static void publish(const struct jfrprof_query *answer, uint64_t epoch)
{
	uint32_t sequence = cache_sequence & ~1U;

	if (!atomic_compare_exchange_strong(&cache_sequence, &sequence, sequence + 1))
		return;
	cache = *answer;
	cache_epoch = epoch;
	cache_sequence = sequence + 2;
}

static uint64_t ask_kernel(struct jfrprof_query *answer)
{
	uint64_t epoch = query_epoch();

	*answer = (struct jfrprof_query){ .size = sizeof(*answer), .flags = query_library };
	if (!device_call(JFRPROF_IOC_QUERY, answer))
		*answer = (struct jfrprof_query){ .out_scope_threshold_ns = JFRPROF_SCOPES_OFF };
	if (answer->out_nr_samplers)
		random_stir(device_clock_ns());
	publish(answer, epoch);
	return epoch;
}

/* Whether what was read from the cache since it showed @sequence holds in @epoch. */
static bool cache_was_valid(uint32_t sequence, uint64_t epoch)
{
	atomic_thread_fence(memory_order_acquire);
	return !(sequence & 1) && cache_epoch == epoch && cache_sequence == sequence;
}

uint64_t query_samplers(struct jfrprof_query *answer)
{
	uint32_t sequence = cache_sequence;
	uint64_t epoch = query_epoch();

	*answer = cache;
	return cache_was_valid(sequence, epoch) ? epoch : ask_kernel(answer);
}

uint64_t query_scope_threshold(void)
{
	uint32_t sequence = cache_sequence;
	uint64_t threshold = cache.out_scope_threshold_ns;
	struct jfrprof_query answer;

	if (cache_was_valid(sequence, query_epoch()))
		return threshold;
	ask_kernel(&answer);
	return answer.out_scope_threshold_ns;
}

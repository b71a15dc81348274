// SPDX-License-Identifier: MIT
#include "lib/core/query.h"

#include "lib/core/random.h"
#include "lib/core/system_call.h"

#define RETRY_NS 1000000000ULL
#define CALLS_PER_CLOCK_READ 16

_Atomic uint32_t query_round = 1;

/* A sequence lock: odd while being written. Whoever finds it so asks the kernel instead. */
static _Atomic uint32_t cache_sequence;
static _Atomic uint64_t cache_epoch;
static struct jfrprof_query cache;

static _Atomic uint64_t retry_at_ns; /* 0 while the last query succeeded */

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
	bool connected = device_connect();
	uint64_t epoch = query_epoch();

	*answer = (struct jfrprof_query){ .size = sizeof(*answer), .flags = query_library };
	if (connected && device_call(JFRPROF_IOC_QUERY, answer)) {
		retry_at_ns = 0;
		if (answer->out_nr_samplers)
			random_stir(system_clock_ns());
	} else {
		*answer = (struct jfrprof_query){ .out_scope_threshold_ns = JFRPROF_SCOPES_OFF };
		retry_at_ns = system_clock_ns() + RETRY_NS;
	}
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

void query_retry_if_due(void)
{
	static _Atomic uint32_t calls;
	uint64_t due = retry_at_ns;

	if (!due || ++calls % CALLS_PER_CLOCK_READ)
		return;
	if (system_clock_ns() >= due && atomic_compare_exchange_strong(&retry_at_ns, &due, 0))
		query_round++;
}

void query_after_fork(void)
{
	/* A thread that was writing the cache did not come along. */
	cache_sequence = (cache_sequence | 1) + 1;
	query_round++;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/throttle.h"

#include "base/macros.h"

#define USUAL_WINDOW_NS (200 * NSEC_PER_MSEC)
#define MAX_BUDGET 1024 /* higher rates get shorter windows */

void throttle_init(struct throttle *throttle, uint64_t spacing_ns, uint64_t seed)
{
	uint64_t budget = MIN(MAX(USUAL_WINDOW_NS / spacing_ns, 1), MAX_BUDGET);

	*throttle = (struct throttle){ .window_ns = budget * spacing_ns };
	reservoir_init(&throttle->pending, budget, MEM_ALLOCATIONS, seed);
}

void throttle_free(struct throttle *throttle)
{
	reservoir_free(&throttle->pending);
}

struct heap_node *throttle_offer(struct throttle *throttle, struct heap_node *sample,
				 uint64_t weight, uint64_t now_ns)
{
	/* A sample that comes late must not get the budget of a closed window a second time. */
	if (!reservoir_count(&throttle->pending))
		throttle->window_end_ns =
			MAX(now_ns, throttle->window_end_ns) + throttle->window_ns;
	return reservoir_add(&throttle->pending, sample, weight).dropped;
}

struct heap_node *throttle_take_due(struct throttle *throttle, uint64_t now_ns)
{
	size_t count = reservoir_count(&throttle->pending);
	struct heap_node *sample;

	if (!count || now_ns < throttle->window_end_ns)
		return NULL;
	sample = reservoir_at(&throttle->pending, count - 1);
	reservoir_remove(&throttle->pending, sample);
	return sample;
}

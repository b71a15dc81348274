// SPDX-License-Identifier: GPL-2.0-or-later
#include "features/heap/throttle.h"

#include "base/hash.h"
#include "base/macros.h"

#define USUAL_WINDOW_NS (200 * NSEC_PER_MSEC)
#define MAX_BUDGET 1024 /* higher rates get shorter windows */

void throttle_init(struct throttle *throttle, uint64_t spacing_ns, uint64_t seed)
{
	uint64_t budget = MIN(MAX(USUAL_WINDOW_NS / spacing_ns, 1), MAX_BUDGET);

	*throttle = (struct throttle){ .budget = budget, .window_ns = budget * spacing_ns };
	for (size_t i = 0; i < THROTTLE_MAX_LANES; i++)
		reservoir_init(&throttle->lanes[i], SIZE_MAX, MEM_ALLOCATIONS, seed + i);
}

void throttle_free(struct throttle *throttle)
{
	for (size_t i = 0; i < THROTTLE_MAX_LANES; i++)
		reservoir_free(&throttle->lanes[i]);
}

static struct reservoir *fullest_lane(struct throttle *throttle)
{
	struct reservoir *fullest = throttle->lanes;

	for (size_t i = 1; i < THROTTLE_MAX_LANES; i++)
		if (reservoir_count(&throttle->lanes[i]) > reservoir_count(fullest))
			fullest = &throttle->lanes[i];
	return fullest;
}

struct heap_node *throttle_offer(struct throttle *throttle, struct heap_node *sample,
				 uint64_t weight, uint32_t owner, uint64_t now_ns)
{
	size_t lane;

	/* A sample that comes late must not get the budget of a closed window a second time. */
	if (!throttle->nr_pending)
		throttle->window_end_ns =
			MAX(now_ns, throttle->window_end_ns) + throttle->window_ns;
	/* With no more lanes in use than the budget, one that is over it has two samples to merge. */
	lane = hash_combine(hash_u64(owner), throttle->window_end_ns) %
	       MIN(throttle->budget, THROTTLE_MAX_LANES);
	if (reservoir_add(&throttle->lanes[lane], sample, weight).dropped)
		return sample;
	if (throttle->nr_pending == throttle->budget)
		return reservoir_merge_lightest(fullest_lane(throttle)).dropped;
	throttle->nr_pending++;
	return NULL;
}

struct heap_node *throttle_take_due(struct throttle *throttle, uint64_t now_ns)
{
	struct reservoir *lane;
	struct heap_node *sample;

	if (!throttle->nr_pending || now_ns < throttle->window_end_ns)
		return NULL;
	lane = fullest_lane(throttle);
	sample = reservoir_at(lane, reservoir_count(lane) - 1);
	reservoir_remove(lane, sample);
	throttle->nr_pending--;
	return sample;
}

// SPDX-License-Identifier: MIT
#include "lib/core/sampler.h"

#include "lib/core/query.h"
#include "lib/core/random.h"

static void draw(struct sampler *sampler, unsigned int index)
{
	sampler->distances[index] = random_distance(&sampler->random_state,
						    sampler->sessions.items[index].interval_bytes);
}

/* One block gives one sample at most: what it reaches past the distance is dropped. */
static void charge(struct sampler *sampler, unsigned int index, uint64_t size,
		   struct session_list *hits)
{
	if (size < sampler->distances[index]) {
		sampler->distances[index] -= size;
		return;
	}
	if (hits->count < JFRPROF_MAX_SESSIONS)
		hits->items[hits->count++] = sampler->sessions.items[index];
	draw(sampler, index);
}

static bool is_listed(const uint32_t *ids, unsigned int count, uint32_t id)
{
	while (count--)
		if (ids[count] == id)
			return true;
	return false;
}

/*
 * Distances have no memory, so drawing them all afresh biases nothing. The block at hand has been
 * charged to the sessions known so far, and is now charged to the new ones.
 */
static void enter_epoch(struct sampler *sampler, uint64_t size, struct session_list *hits)
{
	struct session_list *sessions = &sampler->sessions;
	unsigned int nr_known = sessions->count;
	uint32_t known[JFRPROF_MAX_SESSIONS];
	struct jfrprof_query answer;

	for (unsigned int i = 0; i < nr_known; i++)
		known[i] = sessions->items[i].session_id;
	sampler->epoch = query_samplers(&answer);
	sessions->count = answer.out_nr_samplers;
	if (sessions->count)
		sampler->random_state = random_seed();
	for (unsigned int i = 0; i < sessions->count; i++) {
		sessions->items[i] = answer.out_samplers[i];
		draw(sampler, i);
		if (!is_listed(known, nr_known, sessions->items[i].session_id))
			charge(sampler, i, size, hits);
	}
}

void sampler_count(struct sampler *sampler, uint64_t size, struct session_list *hits)
{
	uint64_t passed = sampler->armed_with - sampler->countdown;
	uint64_t nearest = SAMPLER_MAX_COUNTDOWN;

	/* A signal handler that allocated in the middle of a subtraction left it out of range. */
	if (passed >= sampler->armed_with)
		passed = 0;
	hits->count = 0;
	for (unsigned int i = 0; i < sampler->sessions.count; i++) {
		sampler->distances[i] -= passed;
		charge(sampler, i, size, hits);
	}
	if (sampler->epoch != query_epoch())
		enter_epoch(sampler, size, hits);
	for (unsigned int i = 0; i < sampler->sessions.count; i++)
		if (sampler->distances[i] < nearest)
			nearest = sampler->distances[i];
	sampler->countdown = sampler->armed_with = nearest;
}

// SPDX-License-Identifier: MIT
#include "lib/core/random.h"

/* Keeps a distance from overflowing. No program allocates this much between two samples. */
#define MAX_INTERVAL (1ULL << 56)

static _Atomic uint64_t pool;

/* SplitMix64. */
static uint64_t random_next(uint64_t *state)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

void random_stir(uint64_t entropy)
{
	entropy ^= (uintptr_t)&pool << 16;
	pool += random_next(&entropy);
}

uint64_t random_seed(void)
{
	uint64_t state = pool++;

	return random_next(&state);
}

/*
 * Von Neumann's method: a falling run of uniform numbers that starts at x has an odd length with
 * probability exp(-x). Unlike a logarithm, it leaves the program's floating-point flags alone.
 */
uint64_t random_distance(uint64_t *state, uint64_t interval)
{
	if (interval > MAX_INTERVAL)
		interval = MAX_INTERVAL;
	for (uint64_t whole = 0;; whole += interval) {
		uint64_t fraction = random_next(state), last = fraction, next;
		unsigned int length = 1;

		for (; (next = random_next(state)) < last; last = next)
			length++;
		if (length % 2)
			return whole + (uint64_t)((__uint128_t)fraction * interval >> 64) + 1;
	}
}

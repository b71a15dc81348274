// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: cpu_cycle MICROSECONDS CYCLES
 * Two functions burn 3:1 in a cycle that is locked to the thread's CPU clock. A sampler that fired
 * at a fixed point of a period of that length would see only one of them.
 */
#include <stdlib.h>

#include "../cpu_clock.h"

static __attribute__((noipa)) void three_quarters(long long until_ns)
{
	burn_until(until_ns);
}

static __attribute__((noipa)) void one_quarter(long long until_ns)
{
	burn_until(until_ns);
}

int main(int argc, char **argv)
{
	long long cycle_ns, now;

	if (argc != 3)
		return 2;
	cycle_ns = atoll(argv[1]) * 1000;
	now = thread_cpu_ns();
	for (long i = atol(argv[2]); i > 0; i--, now += cycle_ns) {
		three_quarters(now + cycle_ns * 3 / 4);
		one_quarter(now + cycle_ns);
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* Works, prints "ready" and waits for the end of its input, all below functions to be probed. */
#include <stdio.h>
#include <unistd.h>

#include "../cpu_clock.h"

#define SITE __attribute__((noipa))

static volatile int returns;

SITE void compute(void)
{
	burn_until(thread_cpu_ns() + 500000000);
}

SITE void await_input(void)
{
	char byte;

	puts("ready");
	fflush(stdout);
	returns += read(0, &byte, 1);
}

SITE void probed_inner(void)
{
	compute();
	await_input();
	returns++;
}

/* Shares its return address with the function that it jumps to. */
SITE void probed_jump(void)
{
	probed_inner();
}

SITE void probed_outer(void)
{
	probed_jump();
	returns++;
}

int main(void)
{
	probed_outer();
	return returns != 2;
}

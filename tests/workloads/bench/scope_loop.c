// SPDX-License-Identifier: GPL-2.0-or-later
/* scope_loop CALLS: times that many calls of a small function, without a scope in it and with. */
#include <jfrprof.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile long sum;

__attribute__((noipa)) static void work(void)
{
	sum++;
}

__attribute__((noipa)) static void without_scope(void)
{
	work();
	sum++;
}

__attribute__((noipa)) static void with_scope(void)
{
	JFRPROF_SCOPE("loop");

	work();
	sum++;
}

__attribute__((noipa)) static long time_calls(void (*function)(void), long calls)
{
	struct timespec start, end;

	function();
	clock_gettime(CLOCK_MONOTONIC, &start);
	while (calls--)
		function();
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1000000000L + end.tv_nsec - start.tv_nsec;
}

int main(int argc, char **argv)
{
	long calls = argc == 2 ? atol(argv[1]) : 0;

	if (calls <= 0)
		return 2;
	printf("without_scope_ns %ld\n", time_calls(without_scope, calls));
	printf("with_scope_ns %ld\n", time_calls(with_scope, calls));
	return 0;
}

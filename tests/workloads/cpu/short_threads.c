// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: short_threads COUNT MICROSECONDS
 * Runs threads one after another, each for that much CPU time, and reports on the main one.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../cpu_clock.h"

static void *work(void *burn_ns)
{
	burn_until(*(long long *)burn_ns);
	return NULL;
}

int main(int argc, char **argv)
{
	long long burn_ns = argc == 3 ? atoll(argv[2]) * 1000 : 0;
	int count = argc == 3 ? atoi(argv[1]) : 0;

	for (int i = 0; i < count; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, work, &burn_ns) || pthread_join(thread, NULL))
			return 1;
	}
	printf("main.ns %lld\n", thread_cpu_ns());
	printf("main.tid %d\n", getpid());
	return 0;
}

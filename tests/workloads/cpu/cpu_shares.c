// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: cpu_shares MICROSECONDS
 * Thread "light" burns that much CPU time and "heavy" three times as much, while "sleeper" waits
 * for both. Each reports its id and its own CPU clock.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../cpu_clock.h"

struct worker {
	const char *name;
	long long burn_ns;
	long long used_ns;
	pid_t tid;
	pthread_t thread;
};

static pthread_barrier_t all_done;

static void *work(void *argument)
{
	struct worker *worker = argument;

	worker->tid = gettid();
	burn_until(worker->burn_ns);
	pthread_barrier_wait(&all_done);
	worker->used_ns = thread_cpu_ns();
	return NULL;
}

int main(int argc, char **argv)
{
	long long ns = argc == 2 ? atoll(argv[1]) * 1000 : 0;
	struct worker workers[] = {
		{ .name = "sleeper" },
		{ .name = "light", .burn_ns = ns },
		{ .name = "heavy", .burn_ns = 3 * ns },
	};

	pthread_barrier_init(&all_done, NULL, 3);
	for (int i = 0; i < 3; i++)
		if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
			return 1;
	for (int i = 0; i < 3; i++) {
		pthread_join(workers[i].thread, NULL);
		printf("%s.tid %d\n", workers[i].name, workers[i].tid);
		printf("%s.ns %lld\n", workers[i].name, workers[i].used_ns);
	}
	/* A joined thread may still be exiting, and the last to exit frees the address space. */
	usleep(10000);
	return 0;
}

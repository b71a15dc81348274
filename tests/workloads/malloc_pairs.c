// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * malloc_pairs PAIRS [THREADS]: frees and allocates blocks of 16 to 256 bytes, 1,024 of them live
 * at a time, and prints the time taken. The idle THREADS have each used the heap, and the resident
 * size is printed while they still run.
 */
/* Build with: -fno-builtin */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LIVE_BLOCKS 1024

static pthread_barrier_t started;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void run_pairs(long pairs)
{
	static void *blocks[LIVE_BLOCKS];

	for (long i = 0; i < pairs; i++) {
		free(blocks[i % LIVE_BLOCKS]);
		blocks[i % LIVE_BLOCKS] = malloc(16 + 16 * (i % 16));
	}
}

static void *idle(void *unused)
{
	for (int i = 0; i < 64; i++)
		free(malloc(65536));
	pthread_barrier_wait(&started);
	pause();
	return unused;
}

/* smaps_rollup counts pages, where status may lag by many of them for each thread. */
static void print_resident_size(void)
{
	FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
	char line[256];

	while (rollup && fgets(line, sizeof(line), rollup))
		if (!strncmp(line, "Rss:", 4))
			printf("resident_kb %ld\n", atol(line + 4));
}

int main(int argc, char **argv)
{
	long pairs = argc > 1 ? atol(argv[1]) : 0, threads = argc > 2 ? atol(argv[2]) : 0, start;
	pthread_t thread;

	if (pairs <= 0)
		return 2;
	pthread_barrier_init(&started, NULL, threads + 1);
	for (long i = 0; i < threads; i++)
		if (pthread_create(&thread, NULL, idle, NULL))
			return 1;
	pthread_barrier_wait(&started);
	run_pairs(pairs / 10); /* so that tables and symbols are loaded */
	start = now_ns();
	run_pairs(pairs);
	printf("elapsed_ns %ld\n", now_ns() - start);
	print_resident_size();
	return 0;
}

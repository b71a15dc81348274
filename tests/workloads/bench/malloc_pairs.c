// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * malloc_pairs PAIRS: frees and allocates blocks of 16 to 256 bytes, 1,024 of them live at a time,
 * and prints the time taken.
 */
/* Build with: -fno-builtin */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define LIVE_BLOCKS 1024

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

int main(int argc, char **argv)
{
	long pairs = argc > 1 ? atol(argv[1]) : 0, start;

	if (pairs <= 0)
		return 2;
	run_pairs(pairs / 10); /* so that tables and symbols are loaded */
	start = now_ns();
	run_pairs(pairs);
	printf("elapsed_ns %ld\n", now_ns() - start);
	return 0;
}

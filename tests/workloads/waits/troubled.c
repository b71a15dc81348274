// SPDX-License-Identifier: GPL-2.0-or-later
/* A service that runs into each kind of trouble that an always-on recording is for. */
#include <jfrprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noclone, noipa))
#define MIB (1 << 20)

static volatile unsigned long sink;
static void *volatile kept;

static long clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void burn(long ms)
{
	for (long end = clock_ms(CLOCK_MONOTONIC) + ms; clock_ms(CLOCK_MONOTONIC) < end;)
		for (int i = 0; i < 200000; i++)
			sink += i;
}

static FRAME void phase_a(void)
{
	burn(700);
}

static FRAME void phase_b(void)
{
	burn(700);
}

static FRAME void phase_c(void)
{
	burn(700);
}

static FRAME void last_moments(void)
{
	burn(600);
}

static FRAME void *follow_null(void *pointer)
{
	pthread_setname_np(pthread_self(), "victim");
	last_moments();
	*(volatile int *)pointer = 1;
	return NULL;
}

static FRAME void leak_block(void)
{
	kept = memset(malloc(MIB), 1, MIB);
}

static FRAME void slow_request(void)
{
	JFRPROF_SCOPE("request");

	usleep(250000);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (!strcmp(mode, "phases")) {
		kept = memset(malloc(16 * MIB), 1, 16 * MIB);
		for (;;) {
			phase_a();
			phase_b();
			phase_c();
		}
	} else if (!strcmp(mode, "crash")) {
		pthread_create(&thread, NULL, follow_null, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(mode, "stillborn")) {
		abort();
	} else if (!strcmp(mode, "leak") && argc == 3) {
		for (int mib = atoi(argv[2]); mib; mib--)
			leak_block();
		pause();
	} else if (!strcmp(mode, "slow")) {
		for (int i = 0; i < 5; i++)
			slow_request();
		return 7;
	}
	fputs("usage: troubled phases | crash | stillborn | leak MIB | slow\n", stderr);
	return 2;
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Burning CPU time by the kernel's own account of it. */
#ifndef JFRPROF_TESTS_CPU_CLOCK_H
#define JFRPROF_TESTS_CPU_CLOCK_H

#include <time.h>

static inline long long thread_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Always inlined, so that the samples fall in the caller. */
static inline __attribute__((always_inline)) void spin(long turns)
{
	for (long i = 0; i < turns; i++)
		__asm__ volatile("");
}

static inline __attribute__((always_inline)) void burn_until(long long cpu_ns)
{
	long long left;

	/* Reading the clock is a system call, so it is done less often while far from the end. */
	while ((left = cpu_ns - thread_cpu_ns()) > 0)
		spin(left > 8000000 ? 500000 : left / 16);
}

#endif

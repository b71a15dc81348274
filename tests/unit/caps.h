/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ends a unit test that runs away with time or memory. */
#ifndef JFRPROF_TESTS_UNIT_CAPS_H
#define JFRPROF_TESTS_UNIT_CAPS_H

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define CAP_CPU_SECONDS 30
#define CAP_BYTES (1UL << 30)

/* A setup for cmocka. Both caps count from now: ASan has reserved terabytes by this time. */
static inline int cap_resources(void **state)
{
	FILE *statm = fopen("/proc/self/statm", "r");
	struct rlimit memory, time;
	struct rusage usage;
	unsigned long pages;
	int fields;

	if (!statm)
		return -1;
	fields = fscanf(statm, "%lu", &pages);
	fclose(statm);
	if (fields != 1 || getrusage(RUSAGE_SELF, &usage) || getrlimit(RLIMIT_AS, &memory) ||
	    getrlimit(RLIMIT_CPU, &time))
		return -1;
	memory.rlim_cur = pages * getpagesize() + CAP_BYTES;
	time.rlim_cur = usage.ru_utime.tv_sec + usage.ru_stime.tv_sec + CAP_CPU_SECONDS;
	return setrlimit(RLIMIT_AS, &memory) || setrlimit(RLIMIT_CPU, &time);
}

#endif

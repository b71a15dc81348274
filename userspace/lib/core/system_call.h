/* SPDX-License-Identifier: MIT */
#ifndef JFRPROF_LIB_SYSTEM_CALL_H
#define JFRPROF_LIB_SYSTEM_CALL_H

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

/*
 * Returns the result or -errno. libc's wrappers would not do: they set errno, some are
 * cancellation points, and other preloaded libraries replace them with code that allocates.
 */
long system_call(long number, long a, long b, long c, long d, long e, long f);

#define SYSTEM_CALL(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(name, a, b, c, d, e, f, ...) \
	system_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline uint64_t nanoseconds(const struct timespec *time)
{
	return time->tv_sec * 1000000000ULL + time->tv_nsec;
}

static inline uint64_t system_clock_ns(void)
{
	struct timespec now = { 0 };

	SYSTEM_CALL(clock_gettime, CLOCK_MONOTONIC, &now);
	return nanoseconds(&now);
}

#endif

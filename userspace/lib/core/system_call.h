/* SPDX-License-Identifier: MIT */
#ifndef JFRPROF_LIB_SYSTEM_CALL_H
#define JFRPROF_LIB_SYSTEM_CALL_H

#include <sys/syscall.h>

/*
 * Only for start-up, and only for calls that the loader has just made too: a seccomp filter that
 * the program inherited has let those pass.
 *
 * Returns the result or -errno. libc's wrappers would not do: they set errno, some are
 * cancellation points, and other preloaded libraries replace them with code that allocates.
 */
long system_call(long number, long a, long b, long c, long d, long e, long f);

#define SYSTEM_CALL(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(name, a, b, c, d, e, f, ...) \
	system_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#endif

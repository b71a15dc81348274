/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_BASE_CLOCK_H
#define JFRPROF_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#include "base/macros.h"

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

#endif

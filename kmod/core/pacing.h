/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the sampling period at which a session's threads together write about as many records as
 * a limit allows. The period is the same for all, so a quiet thread loses nothing to a busy one.
 */
#ifndef JFRPROF_KMOD_CORE_PACING_H
#define JFRPROF_KMOD_CORE_PACING_H

#include <linux/atomic.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

#define JFRPROF_LONGEST_PACED_PERIOD_NS (4 * NSEC_PER_SEC)

/* Zeroed, it is ready. All CPUs share it with no lock: a race only delays a correction. */
struct jfrprof_pacing {
	u64 period_ns; /* 0 while every record fits the limit */
	u32 second;
	atomic_t written; /* in that second */
};

static inline void jfrprof_pacing_set(struct jfrprof_pacing *pacing, u64 period_ns)
{
	WRITE_ONCE(pacing->period_ns, min_t(u64, period_ns, JFRPROF_LONGEST_PACED_PERIOD_NS));
}

/* Corrects by half of the last second's error, and halves the period for each silent second. */
static inline u64 jfrprof_pacing_period(struct jfrprof_pacing *pacing, u32 limit, u64 least_ns,
					u64 now)
{
	u32 previous = READ_ONCE(pacing->second), second = now / NSEC_PER_SEC;
	u64 period = READ_ONCE(pacing->period_ns), written;

	if (!limit)
		return 0;
	if (likely(second <= previous) || cmpxchg(&pacing->second, previous, second) != previous)
		return period;
	written = (u32)atomic_xchg(&pacing->written, 0);
	if (written > limit)
		period = max(period, least_ns);
	if (written < 2ULL * limit)
		period = mul_u64_u64_div_u64(period, written + limit, 2ULL * limit);
	period >>= min(second - previous - 1, 63U);
	jfrprof_pacing_set(pacing, period < least_ns ? 0 : period);
	return READ_ONCE(pacing->period_ns);
}

/* A flood does not wait for the next second: from twice the limit on, each more doubles the period. */
static inline void jfrprof_pacing_count(struct jfrprof_pacing *pacing, u32 limit, u64 least_ns)
{
	u32 written;

	if (!limit)
		return;
	written = atomic_inc_return(&pacing->written);
	if (written > limit && written % limit == 0)
		jfrprof_pacing_set(pacing, max(2 * READ_ONCE(pacing->period_ns), least_ns));
}

#endif

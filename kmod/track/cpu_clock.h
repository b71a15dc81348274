/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When a thread's samples fall due, in its own CPU time. Pure arithmetic.
 *
 * Each period has exactly one sample, at a random point in it. Counts are therefore exact, a
 * thread that lives for a tenth of a period has a one-in-ten chance of a sample, and a periodic
 * program cannot fall into step with the timer.
 */
#ifndef JFRPROF_KMOD_TRACK_CPU_CLOCK_H
#define JFRPROF_KMOD_TRACK_CPU_CLOCK_H

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/types.h>

struct jfrprof_clock {
	u64 period; /* 0 until started */
	u64 period_start;
	u64 due;
	u64 exact_period; /* as period, or U64_MAX if the start was only an estimate */
};

/* A xorshift generator: the point only has to be unrelated to the program. @seed is never 0. */
static inline void jfrprof_clock_draw(struct jfrprof_clock *clock, u64 *seed)
{
	*seed ^= *seed << 13;
	*seed ^= *seed >> 7;
	*seed ^= *seed << 17;
	clock->due = clock->period_start + mul_u64_u64_shr(*seed, clock->period, 64);
}

static inline void jfrprof_clock_start(struct jfrprof_clock *clock, u64 period, u64 cpu_time,
				       u64 *seed)
{
	clock->period = period;
	clock->exact_period = period;
	clock->period_start = cpu_time;
	jfrprof_clock_draw(clock, seed);
}

static inline void jfrprof_clock_stop(struct jfrprof_clock *clock)
{
	clock->period = 0;
	clock->exact_period = 0;
}

/*
 * Starts the clock unless it runs with @period. An estimate of @cpu_time can be up to a second too
 * high, and no sample would fall due in that second, so the first exact time starts it again.
 */
static __always_inline void jfrprof_clock_follow(struct jfrprof_clock *clock, u64 period,
						 u64 cpu_time, bool exact, u64 *seed)
{
	if (likely((exact ? clock->exact_period : clock->period) == period))
		return;
	jfrprof_clock_start(clock, period, cpu_time, seed);
	if (!exact)
		clock->exact_period = U64_MAX;
}

/* Returns how many samples have fallen due by @cpu_time, and moves past them. */
static inline u64 jfrprof_clock_advance(struct jfrprof_clock *clock, u64 cpu_time, u64 *seed)
{
	u64 periods = 0;

	/* At most two rounds: the periods that are over, then the one in progress. */
	while (cpu_time >= clock->due) {
		u64 passed =
			max_t(u64, div64_u64(cpu_time - clock->period_start, clock->period), 1);

		periods += passed;
		clock->period_start += passed * clock->period;
		jfrprof_clock_draw(clock, seed);
	}
	return periods;
}

/* No session's samples come closer together than this, whatever they cost. */
#define JFRPROF_MIN_SAMPLE_GAP_NS 10000

/*
 * How long a CPU rests after a sample that took @cost. With each session resting three times
 * the cost for every session there is, all together take under a third of the CPU.
 */
static inline u64 jfrprof_sample_gap(u64 cost, unsigned int nr_sessions)
{
	return max_t(u64, 3 * cost, JFRPROF_MIN_SAMPLE_GAP_NS) * nr_sessions;
}

#endif

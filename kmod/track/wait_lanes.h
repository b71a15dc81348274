/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which of a thread's waits are written. Pure arithmetic.
 *
 * A lane is one thread's waits of one sort, laid end to end and cut into periods. The wait that
 * covers a random point in a period is written for all of it, so a wait's chance is in proportion
 * to its length, and the weights never stray from the lane's total by more than a period.
 */
#ifndef JFRPROF_KMOD_TRACK_WAIT_LANES_H
#define JFRPROF_KMOD_TRACK_WAIT_LANES_H

#include <linux/hash.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/time64.h>

#define JFRPROF_LEAST_SHORT_PERIOD_NS (10 * NSEC_PER_MSEC)
/* A stall is unusual at so many times the thread's usual length, or among a lane's first few. */
#define JFRPROF_UNUSUAL_FACTOR 3
#define JFRPROF_FIRST_STALLS 2
/* A thread whose stalls end this far apart seldom waits. */
#define JFRPROF_SELDOM_NS (500 * NSEC_PER_MSEC)

/* All are sums of the lane's waits, not times. */
struct jfrprof_wait_lane {
	u64 total;
	u64 due;
	u64 period_start, period_end;
};

struct jfrprof_stall_lane {
	struct jfrprof_wait_lane sampled;
	u32 nr_sampled; /* the stalls in sampled.total */
	u32 nr_seen;	/* up to JFRPROF_FIRST_STALLS */
	u64 usual_ns;
	u64 ended_at, written_at; /* of the latest stall, and of the latest that was written */
};

enum jfrprof_stall_verdict {
	JFRPROF_STALL_IS_UNUSUAL,   /* kept, up to the process's ceiling */
	JFRPROF_STALL_IS_PROTECTED, /* likewise: it is early or seldom, or a trigger asks for it */
	JFRPROF_STALL_IS_WHOLE,	    /* kept, as part of the thread's share */
	JFRPROF_STALL_IS_SAMPLE,
	JFRPROF_STALL_IS_SKIPPED,
};

/* Needs no state. With one round, the points would fall into step with a periodic thread. */
static inline u32 jfrprof_lane_random(u64 now)
{
	u64 mixed = now * GOLDEN_RATIO_64;

	return hash_64(mixed ^ mixed >> 32, 32);
}

static inline void jfrprof_lane_begin_period(struct jfrprof_wait_lane *lane, u64 period, u64 now)
{
	lane->period_start = max(lane->period_end, lane->total);
	lane->period_end = lane->period_start + period;
	lane->due = lane->period_start + mul_u64_u32_shr(period, jfrprof_lane_random(now), 32);
}

/* For a lane whose total has reached its due point. Returns the weight of the latest wait. */
static inline u64 jfrprof_lane_take_sample(struct jfrprof_wait_lane *lane, u64 next_period, u64 now)
{
	u64 start = lane->period_start;

	jfrprof_lane_begin_period(lane, next_period, now);
	return lane->period_start - start;
}

/* Changes nothing, and a stall that it keeps would be kept at any greater length too. */
static inline enum jfrprof_stall_verdict jfrprof_stall_judge(const struct jfrprof_stall_lane *lane,
							     u64 length, bool keeps_seldom,
							     u64 period, u64 now)
{
	if (lane->nr_seen && length > JFRPROF_UNUSUAL_FACTOR * lane->usual_ns)
		return JFRPROF_STALL_IS_UNUSUAL;
	if (lane->nr_seen < JFRPROF_FIRST_STALLS ||
	    (keeps_seldom && now - lane->ended_at >= JFRPROF_SELDOM_NS))
		return JFRPROF_STALL_IS_PROTECTED;
	if (length >= period || now - lane->written_at >= period)
		return JFRPROF_STALL_IS_WHOLE;
	return lane->sampled.total + length >= lane->sampled.due ? JFRPROF_STALL_IS_SAMPLE :
								   JFRPROF_STALL_IS_SKIPPED;
}

/* Returns the stall's weight, which is 0 if it is skipped. */
static inline u64 jfrprof_stall_account(struct jfrprof_stall_lane *lane,
					enum jfrprof_stall_verdict verdict, u64 length, u64 period,
					u64 now)
{
	u64 weight = length;

	/* One outlier moves the usual length by an eighth at most, so the next is unusual too. */
	lane->usual_ns =
		lane->nr_seen ? (7 * lane->usual_ns + min(length, 2 * lane->usual_ns)) / 8 : length;
	lane->nr_seen += lane->nr_seen < JFRPROF_FIRST_STALLS;
	lane->ended_at = now;
	if (verdict >= JFRPROF_STALL_IS_SAMPLE) {
		lane->sampled.total += length;
		lane->nr_sampled++;
		if (verdict == JFRPROF_STALL_IS_SKIPPED)
			return 0;
		weight = jfrprof_lane_take_sample(&lane->sampled, period, now);
	} else if (lane->sampled.period_start == lane->sampled.period_end) {
		jfrprof_lane_begin_period(&lane->sampled, period, now);
	}
	lane->written_at = now;
	return weight;
}

#endif

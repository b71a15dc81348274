/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Thins a flood of one process's scopes or allocations before their stacks are walked, so that it
 * fills neither the rings nor the reader's time.
 *
 * Events are classed by the power of two of their size, a duration or a number of bytes. Each
 * class is cut into runs, and one event at a random place in each run is written for all of it.
 * So counts and sums are right on average, and a rare class is not thinned at all.
 */
#ifndef JFRPROF_KMOD_CORE_THINNING_H
#define JFRPROF_KMOD_CORE_THINNING_H

#include <linux/atomic.h>
#include <linux/jhash.h>
#include <linux/log2.h>
#include <linux/minmax.h>

#define JFRPROF_THINNING_CLASSES 24
#define JFRPROF_THINNING_SMALLEST_BITS 7 /* sizes below 128 are one class */
/* A process that writes fewer than this in a second is not what fills a ring. */
#define JFRPROF_THINNING_QUIET 1024
/* A run is at most this part of its class so far, which bounds the error of a count. */
#define JFRPROF_THINNING_LEAST_RUNS 32
#define JFRPROF_THINNING_MAX_RISES 256

/* Zeroed, it is ready. A process's threads share it with no lock: a race costs an event's weight. */
struct jfrprof_thinning {
	u32 second;    /* that the rest is about */
	bool was_busy; /* in the second before */
	atomic_t written;
	u64 largest;
	u32 rises; /* of largest */
	atomic_t seen[JFRPROF_THINNING_CLASSES];
};

static inline void jfrprof_thinning_enter_second(struct jfrprof_thinning *thinning, u32 second)
{
	u32 previous = READ_ONCE(thinning->second);
	int class;

	if (likely(second <= previous) || cmpxchg(&thinning->second, previous, second) != previous)
		return;
	WRITE_ONCE(thinning->was_busy, second == previous + 1 && atomic_read(&thinning->written) >=
									 JFRPROF_THINNING_QUIET);
	atomic_set(&thinning->written, 0);
	WRITE_ONCE(thinning->largest, 0);
	WRITE_ONCE(thinning->rises, 0);
	for (class = 0; class < JFRPROF_THINNING_CLASSES; class ++)
		atomic_set(&thinning->seen[class], 0);
}

/* Sizes that rise without end would escape thinning, so in the end it takes a rise of a sixteenth. */
static inline bool jfrprof_thinning_is_largest(struct jfrprof_thinning *thinning, u64 size)
{
	u64 largest = READ_ONCE(thinning->largest);
	u32 rises = READ_ONCE(thinning->rises);

	if (size <= largest ||
	    (rises >= JFRPROF_THINNING_MAX_RISES && size - largest <= largest / 16))
		return false;
	WRITE_ONCE(thinning->largest, size);
	WRITE_ONCE(thinning->rises, rises + 1);
	return true;
}

/* Whether the process is past @unthinned in this @second. */
static inline bool jfrprof_thinning_has_begun(const struct jfrprof_thinning *thinning, u32 second,
					      u32 unthinned)
{
	return READ_ONCE(thinning->second) >= second &&
	       atomic_read(&thinning->written) >= unthinned;
}

/* The length of a run, as a power of two. It doubles with each quarter of @unthinned past that. */
static inline u32 jfrprof_thinning_run_bits(const struct jfrprof_thinning *thinning, u32 seen,
					    u32 unthinned, u32 pressure)
{
	u32 written = atomic_read(&thinning->written);
	u32 bits =
		written >= JFRPROF_THINNING_QUIET || READ_ONCE(thinning->was_busy) ? pressure : 0;

	if (written >= unthinned)
		bits = max(bits, 1 + (written - unthinned) / (unthinned / 4 + 1));
	return min_t(u32, bits, ilog2(seen / JFRPROF_THINNING_LEAST_RUNS | 1));
}

/*
 * Returns how many events this one is to be written for, or 0 to leave it out. The largest so far in
 * its @second is written, which a trigger relies on. Runs are 2 to the power of @pressure or longer.
 */
static inline u32 jfrprof_thin(struct jfrprof_thinning *thinning, u64 size, u32 second,
			       u32 unthinned, u32 pressure)
{
	u32 class =
		min(fls64(size >> JFRPROF_THINNING_SMALLEST_BITS), JFRPROF_THINNING_CLASSES - 1);
	u32 seen, bits = 0;

	/* A new second starts with short runs, so it waits while the reader is behind. */
	if (!pressure)
		jfrprof_thinning_enter_second(thinning, second);
	if (!jfrprof_thinning_is_largest(thinning, size)) {
		seen = atomic_fetch_inc_relaxed(&thinning->seen[class]);
		bits = jfrprof_thinning_run_bits(thinning, seen, unthinned, pressure);
		if (bits &&
		    (seen ^ jhash_3words(seen >> bits, bits, class, READ_ONCE(thinning->second))) &
			    (BIT(bits) - 1))
			return 0;
	}
	atomic_inc(&thinning->written);
	return BIT(bits);
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * CLOCK_MONOTONIC for the scheduler's probes, at a quarter of the cost. For a millisecond after a
 * real reading the CPU's own cycle counter stands in, at the rate between the last two readings, so
 * that it follows a clock that is being slewed. Records are never stamped with it, since they are
 * merged by time.
 */
#ifndef JFRPROF_KMOD_ARCH_X86_64_QUICK_CLOCK_H
#define JFRPROF_KMOD_ARCH_X86_64_QUICK_CLOCK_H

#include <linux/timekeeping.h>

#include <asm/msr.h>
#include <asm/tsc.h>

#include "core/state.h"

/* Fails if the last reading is too old. Context: preemption off, on @clock's CPU. */
static __always_inline bool jfrprof_quick_clock_read(const struct jfrprof_quick_clock *clock,
						     u64 *now)
{
	const u64 passed = rdtsc() - clock->cycles;

	*now = clock->ns + (passed * clock->scale >> 32);
	return passed < clock->valid_cycles;
}

/* Takes a real reading, and returns it. Context: the switch probe, which interrupts no reader. */
static inline u64 jfrprof_quick_clock_set(struct jfrprof_quick_clock *clock)
{
	const u64 khz = tsc_khz, cycles = rdtsc(), ns = ktime_get_ns();
	const u64 passed_cycles = cycles - clock->cycles, passed_ns = ns - clock->ns;
	/* A hypervisor may have paused the CPU between the two. */
	const bool is_steady = !check_tsc_unstable() && rdtsc() - cycles < khz / 256;

	if (is_steady) {
		const u64 nominal = ((u64)NSEC_PER_MSEC << 32) / khz;
		const u64 seen =
			clock->valid_cycles && passed_cycles >= khz && passed_ns <= U32_MAX ?
				(passed_ns << 32) / passed_cycles :
				0;

		/* The kernel slews by a tenth at most. More is a suspend, or the like. */
		clock->scale = seen - (nominal - nominal / 8) < nominal / 4 ? seen : nominal;
	}
	clock->valid_cycles = is_steady ? khz : 0;
	clock->cycles = cycles;
	clock->ns = ns;
	return clock->ns;
}

#endif

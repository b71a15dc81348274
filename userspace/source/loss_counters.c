// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/loss_counters.h"

#include "base/macros.h"

#define RING_FULL "the ring was full"

const struct loss_counter loss_counters[] = {
	{ JFRPROF_COUNT_PERIODS_LOST, "samples", NULL, NULL, true },
	{ JFRPROF_COUNT_ALLOCS_LOST, "allocations", "jdk.ObjectAllocationSample", RING_FULL,
	  false },
	{ JFRPROF_COUNT_FREES_LOST, "frees", "free", RING_FULL, true },
	{ JFRPROF_COUNT_SCOPES_LOST, "scopes", "jfrprof.Latency", RING_FULL, false },
	{ JFRPROF_COUNT_STALLS_LOST, "stalls", "jfrprof.Stall", RING_FULL, false },
	{ JFRPROF_COUNT_STALLS_LIMITED, "stalls_over_rate", "jfrprof.Stall", "over the rate limit",
	  false },
	{ JFRPROF_COUNT_SHORT_WAITS_LOST, "short_waits", "jfrprof.ShortWait", RING_FULL, false },
	{ JFRPROF_COUNT_WAKEUPS_LOST, "wakeups", "jfrprof.Wakeup", RING_FULL, false },
	{ JFRPROF_COUNT_EXITS_LOST, "exits", "jfrprof.ProcessExit", RING_FULL, false },
	{ JFRPROF_COUNT_FAULTS_LOST, "faults", "page fault", RING_FULL, false },
	{ JFRPROF_COUNT_THREAD_STACKS_LOST, "thread_stacks", "jfrprof.ThreadStack",
	  RING_FULL ", or the thread kept switching", false },
	{ JFRPROF_COUNT_THREADS_MISSED, "threads", "thread", "the kernel was out of memory",
	  false },
};

const size_t nr_loss_counters = ARRAY_SIZE(loss_counters);

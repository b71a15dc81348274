/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads a thread that is off the CPU: its stack, and what it waits for. What was read is true only
 * if the thread has not run meanwhile, which the caller has to establish.
 */
#ifndef JFRPROF_SOURCE_PERF_SLEEPER_H
#define JFRPROF_SOURCE_PERF_SLEEPER_H

#include <sys/types.h>

#include "source/perf/errand.h"
#include "uapi/jfrprof_ring.h"

struct sleeper {
	uint64_t read_ns; /* for the caller */
	bool is_asleep;	  /* rather than runnable */
	enum jfrprof_stall_state state;
	enum jfrprof_wait_kind kind;
	uint64_t lock_address;
	pid_t lock_owner;		    /* as the process sees it; 0 if unknown */
	struct jfrprof_registers registers; /* ip is 0 if there are none */
	bool stack_is_capped;
	size_t stack_bytes;
	uint64_t stack[];
};

/*
 * @registers are those of its switch, or NULL; /proc has only a few of them, and none of a thread
 * that is runnable. Returns MEM_THREADS, or NULL.
 */
struct sleeper *sleeper_read(struct errands *errands, pid_t pid, pid_t tid,
			     const struct jfrprof_registers *registers);

#endif

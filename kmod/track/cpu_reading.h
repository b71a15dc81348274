/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's account of a thread's or a process's CPU time at one moment. */
#ifndef JFRPROF_KMOD_TRACK_CPU_READING_H
#define JFRPROF_KMOD_TRACK_CPU_READING_H

#include <linux/types.h>

struct jfrprof_cpu_reading {
	u64 total_ns;		/* exact */
	u64 user_ns, system_ns; /* as the ticks fell, so good only for dividing the total */
	bool is_taken;
};

#endif

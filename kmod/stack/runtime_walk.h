/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The walk of an interpreter's frames: see uapi/jfrprof_runtime.h. */
#ifndef JFRPROF_KMOD_STACK_RUNTIME_WALK_H
#define JFRPROF_KMOD_STACK_RUNTIME_WALK_H

#include "core/runtime_buffers.h"
#include "track/runtime.h"

struct jfrprof_runtime_walk {
	struct jfrprof_session *session;
	struct jfrprof_thread *thread;
	struct jfrprof_runtime runtime;
	struct jfrprof_runtime_buffers *buffers;
	u64 space_id;
	unsigned long thread_pointer;
	struct mm_struct *mm; /* NULL for the current task */
	enum jfrprof_fill fill;
	unsigned int spent_effort; /* on the rest of the event */
};

/*
 * Fills @groups with whole groups, in @room words at most, and returns how many that took. Writes
 * FUNCTION records on the way. Context: interrupts off, or with an mm holding its mmap lock.
 */
unsigned int jfrprof_walk_runtime(const struct jfrprof_runtime_walk *walk, u64 *groups,
				  unsigned int room);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The large part of a CPU's state, which it gets once a target has had an event there. */
#ifndef JFRPROF_KMOD_CORE_CPU_BUFFERS_H
#define JFRPROF_KMOD_CORE_CPU_BUFFERS_H

#include "core/ring.h"
#include "core/rule_cache.h"
#include "core/runtime_buffers.h"
#include "core/stack_window.h"

struct jfrprof_buffers {
	struct jfrprof_walk_cache cache;
	struct jfrprof_ring ring;
	struct jfrprof_stack_window *window; /* NULL unless the reader takes stack changes */
	struct jfrprof_runtime_buffers *runtime;
	u64 frames[]; /* of the walk in progress */
};

#endif

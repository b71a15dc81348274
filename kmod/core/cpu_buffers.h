/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The large part of a CPU's state, which a CPU that is never online does not get. */
#ifndef JFRPROF_KMOD_CORE_CPU_BUFFERS_H
#define JFRPROF_KMOD_CORE_CPU_BUFFERS_H

#include "core/ring.h"
#include "core/rule_cache.h"

struct jfrprof_buffers {
	struct jfrprof_walk_cache cache;
	struct jfrprof_ring ring;
	u64 frames[]; /* of the walk in progress */
};

#endif

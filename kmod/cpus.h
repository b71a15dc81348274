/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's per-CPU state, through CPU hotplug. Context: may sleep. */
#ifndef JFRPROF_KMOD_CPUS_H
#define JFRPROF_KMOD_CPUS_H

#include "ring.h"
#include "session.h"
#include "walk.h"

/* The large part of a CPU's state, which one that is never online does not get. */
struct jfrprof_buffers {
	struct jfrprof_walk_cache cache;
	struct jfrprof_ring ring;
	u64 frames[]; /* of the walk in progress */
};

int jfrprof_cpus_init(void);
void jfrprof_cpus_exit(void);

int jfrprof_cpus_create(struct jfrprof_session *session);
void jfrprof_cpus_park(struct jfrprof_session *session);
void jfrprof_cpus_ignore_hotplug(struct jfrprof_session *session);
void jfrprof_cpus_destroy(struct jfrprof_session *session);
int jfrprof_cpus_map_ring(struct jfrprof_session *session, struct vm_area_struct *vma);

#endif

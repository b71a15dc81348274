/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's per-CPU state, through CPU hotplug. Context: may sleep. */
#ifndef JFRPROF_KMOD_CPUS_H
#define JFRPROF_KMOD_CPUS_H

#include "core/state.h"

int jfrprof_cpus_init(void);
void jfrprof_cpus_exit(void);

int jfrprof_cpus_create(struct jfrprof_session *session);
void jfrprof_cpus_park(struct jfrprof_session *session);
void jfrprof_cpus_ignore_hotplug(struct jfrprof_session *session);
void jfrprof_cpus_destroy(struct jfrprof_session *session);
int jfrprof_cpus_map_ring(struct jfrprof_session *session, struct vm_area_struct *vma);

static inline unsigned int jfrprof_nr_rings(const struct jfrprof_session *session)
{
	return atomic_read(&session->hotplug.nr_rings);
}

#endif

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
/* Serves the CPUs that have asked. Returns false if memory was short. */
bool jfrprof_cpus_give_buffers(struct jfrprof_session *session);
unsigned int jfrprof_nr_rings(struct jfrprof_session *session);

/* The reader maps the shared ring as that of one more CPU. */
#define JFRPROF_SHARED_RING nr_cpu_ids

#endif

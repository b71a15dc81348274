/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What any process may do: ask what applies to it, and send events about the calling thread.
 * Nothing here depends on the descriptor, so who opened it makes no difference.
 */
#ifndef JFRPROF_KMOD_EVENTS_LIBRARY_CALLS_H
#define JFRPROF_KMOD_EVENTS_LIBRARY_CALLS_H

#include <linux/mm_types.h>

int jfrprof_emit_query(void __user *argument);
int jfrprof_emit_alloc(const void __user *argument);
int jfrprof_emit_free(const void __user *argument);
int jfrprof_emit_scope(const void __user *argument);
int jfrprof_emit_map_tripwire(struct vm_area_struct *vma);

#endif

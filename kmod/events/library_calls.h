/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What any process may do: ask what applies to it, and send events about the calling thread.
 * Nothing here depends on the descriptor, so who opened it makes no difference.
 */
#ifndef JFRPROF_KMOD_EVENTS_LIBRARY_CALLS_H
#define JFRPROF_KMOD_EVENTS_LIBRARY_CALLS_H

#include <linux/mm_types.h>

/*
 * Takes an ioctl of jfrprof_emit.h, and gives the result that a ring of the doorbell does. Fails
 * with ENOTTY for another. It sleeps only to fault @argument in.
 */
int jfrprof_library_call(unsigned int command, void __user *argument);
/* CLOCK_MONOTONIC in the caller's time namespace. */
u64 jfrprof_caller_clock_ns(void);
/* Tells the caller's sessions that its doorbell is jammed, so its frees go unreported. */
void jfrprof_emit_jam(void);
int jfrprof_emit_map_tripwire(struct vm_area_struct *vma);

#endif

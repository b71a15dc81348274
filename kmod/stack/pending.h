/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a record with which the reader finishes a walk: registers, and a copy of the stack. */
#ifndef JFRPROF_KMOD_STACK_PENDING_H
#define JFRPROF_KMOD_STACK_PENDING_H

#include "core/ring_writer.h"
#include "stack/walk.h"

/*
 * As jfrprof_record_reserve() for @*size bytes, but also fills in the pending part after them, and
 * adds it to @*size. @window is that of the ring, or NULL.
 */
void *jfrprof_reserve_with_pending(struct jfrprof_cpu *cpu, struct jfrprof_stack_window *window,
				   const struct jfrprof_walk *walk, bool leaf_only, u32 *size,
				   enum jfrprof_fill fill);

#endif

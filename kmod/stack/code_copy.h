/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The lines of a target's code that go with a pending stack. */
#ifndef JFRPROF_KMOD_STACK_CODE_COPY_H
#define JFRPROF_KMOD_STACK_CODE_COPY_H

#include "core/stack_window.h"
#include "track/snapshot.h"

static inline u32 jfrprof_most_code_bytes(const struct jfrprof_session *session)
{
	return sizeof(struct jfrprof_code_copy) + round_down(session->stack_copy_bytes / 2, 8);
}

/* The room to leave after a pending stack's bytes. @snapshot may be NULL. */
u32 jfrprof_code_copy_room(const struct jfrprof_session *session,
			   const struct jfrprof_snapshot *snapshot);

/*
 * Puts the code at @to, and returns its size, which is at most @room. The copy of the stack that
 * @pending describes is in @window or, if that is NULL, at @bytes. @bytes and @to may lie in a ring,
 * which the reader can write to; @pending may not.
 * Context: interrupts off if @mm is NULL, which stands for the current task's; otherwise holds
 * @mm's mmap lock, and may sleep.
 */
u32 jfrprof_copy_code(const struct jfrprof_pending *pending, const u8 *bytes,
		      const struct jfrprof_stack_window *window, void *to, u32 room,
		      const struct jfrprof_snapshot *snapshot, struct mm_struct *mm);

#endif

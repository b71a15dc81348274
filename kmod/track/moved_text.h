/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Anonymous code that may be a file's own text, moved there to be on huge pages. */
#ifndef JFRPROF_KMOD_TRACK_MOVED_TEXT_H
#define JFRPROF_KMOD_TRACK_MOVED_TEXT_H

#include <linux/mm_types.h>

#include "uapi/jfrprof_ring.h"

/* Context: all of these hold the mmap lock. */

/* The mapping of the file whose text the executable @vma may be, or NULL. */
const struct vm_area_struct *jfrprof_moved_text_origin(const struct vm_area_struct *vma);

/* Sleeps if @may_sleep. Otherwise interrupts are off, and @vma is the current task's. */
void jfrprof_moved_text_describe(struct jfrprof_moved_text *moved, const struct vm_area_struct *vma,
				 const struct vm_area_struct *origin, bool may_sleep);

#endif

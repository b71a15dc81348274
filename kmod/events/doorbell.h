/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes a library's calls through a page fault, which no seccomp filter sees. */
#ifndef JFRPROF_KMOD_EVENTS_DOORBELL_H
#define JFRPROF_KMOD_EVENTS_DOORBELL_H

#include <linux/mm_types.h>

int jfrprof_doorbell_map(struct vm_area_struct *vma);

#endif

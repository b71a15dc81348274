/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is resident in an address space. */
#ifndef JFRPROF_KMOD_TRACK_RESIDENT_H
#define JFRPROF_KMOD_TRACK_RESIDENT_H

#include <linux/mm.h>

#include "core/state.h"

/* The kernel's counts, less the few pages that each CPU has yet to add. Context: any. */
static inline struct jfrprof_resident jfrprof_resident_of(struct mm_struct *mm)
{
	return (struct jfrprof_resident){
		.anonymous_bytes = (u64)get_mm_counter(mm, MM_ANONPAGES) << PAGE_SHIFT,
		.file_bytes = (u64)get_mm_counter(mm, MM_FILEPAGES) << PAGE_SHIFT,
		.shared_bytes = (u64)get_mm_counter(mm, MM_SHMEMPAGES) << PAGE_SHIFT,
	};
}

/* JFRPROF_IOC_CHECK_PAGES. Context: may sleep. */
int jfrprof_check_pages(struct jfrprof_session *session, void __user *argument);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copying a target's memory, of which any page may be missing. */
#ifndef JFRPROF_KMOD_TRACK_USER_MEMORY_H
#define JFRPROF_KMOD_TRACK_USER_MEMORY_H

#include <linux/mm_types.h>

#include "arch/x86_64/machine.h"

/*
 * Both give zeros for pages that are not resident, ordinary memory: faulting one in could block,
 * and would change the target. They return the length without the trailing such pages.
 */

/* Context: interrupts off. */
unsigned long jfrprof_copy_from_current(void *to, unsigned long from, unsigned long length);
/* Context: holds @mm's mmap lock; may sleep. */
unsigned long jfrprof_copy_from_mm(struct mm_struct *mm, void *to, unsigned long from,
				   unsigned long length);

/* The first of them if @mm is NULL, and otherwise the second. */
static inline unsigned long jfrprof_copy_from_target(struct mm_struct *mm, void *to,
						     unsigned long from, unsigned long length)
{
	return mm ? jfrprof_copy_from_mm(mm, to, from, length) :
		    jfrprof_copy_from_current(to, from, length);
}

/* Fails if any of the word is in such a page. Context: interrupts off. */
bool jfrprof_read_current_word(u64 *word, unsigned long from);
/* Sets @page only if the NUMA balancer has hidden the one at @address. Context: interrupts off. */
bool jfrprof_find_balancer_page(struct jfrprof_hidden_page *page, unsigned long address);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/highmem.h>
#include <linux/mm.h>

#include "arch/x86_64/machine.h"
#include "core/compat.h"
#include "stack/user_memory.h"

/* The range lies within one page. Returns whether it could be read. */
typedef bool page_reader(struct mm_struct *mm, void *to, unsigned long from, unsigned long length);

static bool read_current_page(struct mm_struct *mm, void *to, unsigned long from,
			      unsigned long length)
{
	/* The other copies check the destination, under a lock that interrupts may not take. */
	return jfrprof_user_page_readable(from) &&
	       !copy_from_user_nmi(to, (const void __user *)from, length);
}

static bool read_remote_page(struct mm_struct *mm, void *to, unsigned long from,
			     unsigned long length)
{
	struct page *page;

	if (get_user_pages_remote(mm, from & PAGE_MASK, 1, FOLL_NOFAULT, &page, NULL) != 1)
		return false;
	memcpy_from_page(to, page, offset_in_page(from), length);
	put_page(page);
	return true;
}

static __always_inline unsigned long copy_pages(page_reader *read, struct mm_struct *mm, void *to,
						unsigned long from, unsigned long length)
{
	unsigned long done = 0, useful = 0;

	while (done < length) {
		unsigned long part = min(length - done, PAGE_SIZE - offset_in_page(from + done));

		if (read(mm, to + done, from + done, part))
			useful = done + part;
		else
			memset(to + done, 0, part);
		done += part;
	}
	return useful;
}

unsigned long jfrprof_copy_from_current(void *to, unsigned long from, unsigned long length)
{
	return copy_pages(read_current_page, current->mm, to, from, length);
}

unsigned long jfrprof_copy_from_mm(struct mm_struct *mm, void *to, unsigned long from,
				   unsigned long length)
{
	return copy_pages(read_remote_page, mm, to, from, length);
}

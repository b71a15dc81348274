// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/highmem.h>
#include <linux/mm.h>

#include "core/compat.h"
#include "track/user_memory.h"

/* The range lies within one page. Returns whether it could be read. */
typedef bool page_reader(struct mm_struct *mm, void *to, unsigned long from, unsigned long length);

static bool is_in_accessible_mapping(struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma = vma_lookup(mm, address);

	return vma && vma_is_accessible(vma);
}

static bool balancer_has_scanned(const struct mm_struct *mm)
{
#ifdef CONFIG_NUMA_BALANCING
	return READ_ONCE(mm->numa_scan_seq) || READ_ONCE(mm->numa_scan_offset);
#else
	return false;
#endif
}

/*
 * Only the mapping tells the balancer's pages from those that the target has made PROT_NONE. While
 * the mmap lock is busy the balancer gets the benefit of the doubt: the page is the target's own
 * memory either way, which ptrace, and so the reader, may read.
 */
bool jfrprof_find_balancer_page(struct jfrprof_hidden_page *page, unsigned long address)
{
	struct mm_struct *mm = current->mm;
	struct jfrprof_hidden_page found;
	bool by_balancer;

	if (!jfrprof_hidden_page_find(&found, address))
		return false;
	if (mmap_read_trylock(mm)) {
		by_balancer = is_in_accessible_mapping(mm, address);
		mmap_read_unlock(mm);
	} else {
		by_balancer = balancer_has_scanned(mm);
	}
	if (by_balancer)
		*page = found;
	return by_balancer;
}

static bool read_current_page(struct mm_struct *mm, void *to, unsigned long from,
			      unsigned long length)
{
	struct jfrprof_hidden_page hidden;

	/* The other copies check the destination, under a lock that interrupts may not take. */
	if (jfrprof_user_page_readable(from) &&
	    !copy_from_user_nmi(to, (const void __user *)from, length))
		return true;
	return jfrprof_find_balancer_page(&hidden, from) &&
	       jfrprof_hidden_page_read(&hidden, to, from, length);
}

static bool read_remote_page(struct mm_struct *mm, void *to, unsigned long from,
			     unsigned long length)
{
	/* 6.1 follows the balancer's entries only by force, which would open PROT_NONE mappings too. */
	const unsigned int flags = FOLL_NOFAULT | FOLL_FORCE;
	struct page *page;

	if (!is_in_accessible_mapping(mm, from) ||
	    get_user_pages_remote(mm, from & PAGE_MASK, 1, flags, &page, NULL) != 1)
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

bool jfrprof_read_current_word(u64 *word, unsigned long from)
{
	const unsigned long first = min(sizeof(*word), PAGE_SIZE - offset_in_page(from));

	return read_current_page(current->mm, word, from, first) &&
	       (first == sizeof(*word) || read_current_page(current->mm, (void *)word + first,
							    from + first, sizeof(*word) - first));
}

unsigned long jfrprof_copy_from_mm(struct mm_struct *mm, void *to, unsigned long from,
				   unsigned long length)
{
	return copy_pages(read_remote_page, mm, to, from, length);
}

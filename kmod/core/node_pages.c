// SPDX-License-Identifier: GPL-2.0-or-later
/* The kernel exports no vmalloc() that takes both a node and flags. */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "core/node_pages.h"

void *jfrprof_node_pages_alloc(size_t bytes, int node)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL;
	const unsigned int wanted = DIV_ROUND_UP(bytes, PAGE_SIZE);
	struct page **pages = kvmalloc_array(wanted, sizeof(*pages), GFP_KERNEL | __GFP_NOWARN);
	unsigned int count = 0;
	void *start;

	if (!pages)
		return NULL;
	while (count < wanted && (pages[count] = alloc_pages_node(node, gfp, 0))) {
		count++;
		cond_resched();
	}
	start = count == wanted ? vmap(pages, count, VM_MAP, PAGE_KERNEL) : NULL;
	while (!start && count)
		__free_page(pages[--count]);
	kvfree(pages);
	return start;
}

void jfrprof_node_pages_free(void *start, size_t bytes)
{
	struct page *page, *next;
	LIST_HEAD(pages);
	size_t at;

	if (!start)
		return;
	/* The owner of a page that is on no list of the kernel's may use its lru field. */
	for (at = 0; at < bytes; at += PAGE_SIZE)
		list_add(&vmalloc_to_page(start + at)->lru, &pages);
	vunmap(start);
	list_for_each_entry_safe(page, next, &pages, lru) {
		list_del(&page->lru);
		__free_page(page);
	}
}

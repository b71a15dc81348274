// SPDX-License-Identifier: GPL-2.0-or-later
/* A ring's memory, and its mapping into the reader. Context: may sleep. */
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "core/compat.h"
#include "core/node_pages.h"
#include "core/ring.h"

/* @size is a power of two, and at least a page. */
int jfrprof_ring_init(struct jfrprof_ring *ring, u32 size, int node)
{
	void *memory = jfrprof_node_pages_alloc(PAGE_SIZE + size, node);

	if (!memory)
		return -ENOMEM;
	*ring = (struct jfrprof_ring){ .page = memory, .data = memory + PAGE_SIZE, .size = size };
	return 0;
}

void jfrprof_ring_destroy(struct jfrprof_ring *ring)
{
	jfrprof_node_pages_free(ring->page, PAGE_SIZE + ring->size);
}

static vm_fault_t map_one_page(struct vm_fault *vmf)
{
	const struct jfrprof_ring *ring = vmf->vma->vm_private_data;

	/* Rings lie one after another in the file, and a mapping cannot grow. */
	vmf->page = vmalloc_to_page((void *)ring->page +
				    vmf->pgoff % (1 + ring->size / PAGE_SIZE) * PAGE_SIZE);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct on_demand = { .fault = map_one_page };

/* The mapping holds the session's file open, so the ring outlives it. */
int jfrprof_ring_map(const struct jfrprof_ring *ring, struct vm_area_struct *vma,
		     bool is_seldom_filled)
{
	unsigned long length = vma->vm_end - vma->vm_start, at;
	int err = 0;

	if (length != PAGE_SIZE + ring->size || !(vma->vm_flags & VM_SHARED) ||
	    (vma->vm_flags & VM_EXEC))
		return -EINVAL;
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	vm_flags_clear(vma, VM_MAYEXEC);
	if (is_seldom_filled) {
		vma->vm_private_data = (void *)ring;
		vma->vm_ops = &on_demand;
		return 0;
	}
	for (at = 0; at < length && !err; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at,
				     vmalloc_to_page((void *)ring->page + at));
	return err;
}

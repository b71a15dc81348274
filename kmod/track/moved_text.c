// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hugetlb.h>
#include <linux/mm.h>

#include "track/moved_text.h"
#include "track/user_memory.h"

/* The padding between two segments of a program that is linked for huge pages. */
#define MAX_GAP SZ_4M
/* A text can be moved in pieces, with pages of different sizes. */
#define MAX_PIECES 4

/* Code that can still be written to is a JIT's, or is in the middle of being moved. */
static bool is_finished_copy(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_EXEC | VM_WRITE)) == VM_EXEC &&
	       (!vma->vm_file || is_vm_hugetlb_page((struct vm_area_struct *)vma));
}

/*
 * Every program has more of its file mapped after its text. A JIT's memory is often just below a
 * library too, but then below the library's start.
 */
const struct vm_area_struct *jfrprof_moved_text_origin(const struct vm_area_struct *vma)
{
	unsigned int pieces;

	for (pieces = 0; pieces < MAX_PIECES && is_finished_copy(vma); pieces++) {
		const struct vm_area_struct *next = find_vma(vma->vm_mm, vma->vm_end);

		if (!next || next->vm_start - vma->vm_end > MAX_GAP)
			return NULL;
		vma = next;
	}
	if (!pieces || !vma->vm_file || !vma->vm_pgoff || (vma->vm_flags & VM_SHARED))
		return NULL;
	return S_ISREG(file_inode(vma->vm_file)->i_mode) ? vma : NULL;
}

void jfrprof_moved_text_describe(struct jfrprof_moved_text *moved, const struct vm_area_struct *vma,
				 const struct vm_area_struct *origin, bool may_sleep)
{
	unsigned int i;

	moved->bytes = vma->vm_end - vma->vm_start;
	moved->distance = origin->vm_start - vma->vm_start;
	moved->next_offset = (u64)origin->vm_pgoff << PAGE_SHIFT;
	for (i = 0; i < JFRPROF_MOVED_TEXT_SAMPLES; i++)
		jfrprof_copy_from_target(may_sleep ? vma->vm_mm : NULL, &moved->samples[i],
					 vma->vm_start +
						 moved->bytes / JFRPROF_MOVED_TEXT_SAMPLES * i,
					 sizeof(moved->samples[i]));
}

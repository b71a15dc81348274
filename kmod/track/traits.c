// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/auxvec.h>

#include "track/traits.h"

/* From the kernel's copy of what exec told the program. */
static u32 program_traits(const struct mm_struct *mm)
{
	u32 traits = 0;
	int i;

	/* Its vector has entries of another size, and this reason is enough. */
	if (mm->task_size && mm->task_size <= U32_MAX)
		return JFRPROF_THREAD_32_BIT;
	for (i = 0; i < AT_VECTOR_SIZE - 1 && mm->saved_auxv[i] != AT_NULL; i += 2) {
		if (mm->saved_auxv[i] == AT_BASE && !mm->saved_auxv[i + 1])
			traits |= JFRPROF_THREAD_STATIC;
		if (mm->saved_auxv[i] == AT_SECURE && mm->saved_auxv[i + 1])
			traits |= JFRPROF_THREAD_SETUID;
	}
	return traits;
}

u32 jfrprof_space_traits(const struct jfrprof_space *space)
{
	return atomic_read(&space->library_traits) | program_traits(space->mm);
}

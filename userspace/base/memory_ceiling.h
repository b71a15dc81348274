/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one limit on the memory of the recorder and of its readers, and how it is shared out. */
#ifndef JFRPROF_BASE_MEMORY_CEILING_H
#define JFRPROF_BASE_MEMORY_CEILING_H

#include <stddef.h>
#include <stdint.h>

#define MEMORY_CEILING_DEFAULT ((uint64_t)256 << 20)
#define MEMORY_CEILING_LEAST ((uint64_t)64 << 20)

/* From now on the allocations of base/memory.h fail rather than pass @bytes. */
void memory_ceiling_set(size_t bytes);
size_t memory_ceiling(void);

/* How many allocations have failed because of it, apart from those for files. */
uint64_t memory_ceiling_refusals(void);

#endif

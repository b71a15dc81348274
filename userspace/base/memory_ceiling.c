// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/memory_ceiling.h"

#include <stdatomic.h>

#include "base/memory.h"

/* For code, stacks and malloc's own slack, which nothing counts. */
#define UNCOUNTED_BYTES ((size_t)24 << 20)
#define LARGE_FILE_BYTES ((size_t)1 << 20)
#define LARGE_BLOCK_BYTES ((size_t)16 << 10)

static size_t ceiling = MEMORY_CEILING_DEFAULT;
static atomic_uint_fast64_t refusals;

/*
 * As memory fills, large files are refused first, then small ones, then whatever else grows with
 * the targets. The output comes last, so that the losses can still be written. Each of the other
 * categories has a quarter, the end of which is kept for the small blocks of ordinary processes.
 */
static bool fits(enum mem_category category, size_t bytes)
{
	size_t sixteenth = (ceiling - UNCOUNTED_BYTES) / 16;
	size_t total = mem_usage_total().bytes + bytes;

	switch (category) {
	case MEM_RECORDER:
	case MEM_OUTPUT:
	case MEM_SETTINGS:
		return total <= 16 * sixteenth;
	case MEM_UNWIND_TABLES:
	case MEM_SYMBOLS:
	case MEM_READERS:
		return total <= (bytes >= LARGE_FILE_BYTES ? 13 : 14) * sixteenth;
	default:
		return total <= 15 * sixteenth &&
		       mem_usage(category).bytes + bytes <=
			       (bytes >= LARGE_BLOCK_BYTES ? 3 : 4) * sixteenth;
	}
}

static bool admit(enum mem_category category, size_t bytes)
{
	if (fits(category, bytes))
		return true;
	/* A load that is refused is tried again, and has its own warning. */
	refusals +=
		category != MEM_READERS && category != MEM_SYMBOLS && category != MEM_UNWIND_TABLES;
	return false;
}

void memory_ceiling_set(size_t bytes)
{
	ceiling = bytes;
	refusals = 0;
	mem_set_gate(admit);
}

size_t memory_ceiling(void)
{
	return ceiling;
}

uint64_t memory_ceiling_refusals(void)
{
	return refusals;
}

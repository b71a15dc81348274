/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a walk of an interpreter's frames needs. */
#ifndef JFRPROF_KMOD_CORE_RUNTIME_BUFFERS_H
#define JFRPROF_KMOD_CORE_RUNTIME_BUFFERS_H

#include "uapi/jfrprof_runtime.h"

#define JFRPROF_DESCRIBED_SETS 1024
#define JFRPROF_DESCRIBED_WAYS 4
#define JFRPROF_MAX_NEW_FUNCTIONS 80

struct jfrprof_new_function {
	u64 address, key; /* see jfrprof_identify() */
};

struct jfrprof_runtime_buffers {
	u64 described[JFRPROF_DESCRIBED_SETS]
		     [JFRPROF_DESCRIBED_WAYS]; /* their keys, newest first */
	unsigned long described_since;	       /* jiffies */
	struct jfrprof_new_function
		new_functions[JFRPROF_MAX_NEW_FUNCTIONS]; /* of the walk in progress */
	u64 compared[JFRPROF_MAX_STRING_BYTES / sizeof(u64)];
	struct jfrprof_function_record record;
	u8 record_parts[2 * JFRPROF_MAX_STRING_BYTES + JFRPROF_MAX_LINES_BYTES];
	/* The native frames' stack pointers, those frames, and the groups. */
	u64 words[];
};

static inline size_t jfrprof_runtime_buffers_size(unsigned int max_depth)
{
	return sizeof(struct jfrprof_runtime_buffers) + (3 * max_depth + 1) * sizeof(u64);
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's functions, from /proc/kallsyms as it was at the start. */
#ifndef JFRPROF_SOURCE_PERF_KERNEL_NAMES_H
#define JFRPROF_SOURCE_PERF_KERNEL_NAMES_H

#include "base/buffer.h"
#include "uapi/jfrprof.h"

struct kernel_function {
	uint64_t address;
	uint32_t name, module; /* offsets in the text; 0 for none */
};

struct kernel_names {
	ARRAY(struct kernel_function) functions; /* by address; one without a name ends another */
	struct buffer text;
};

/* Returns false if the addresses are hidden from this user. */
bool kernel_names_load(struct kernel_names *names);
void kernel_names_free(struct kernel_names *names);

/* Returns 0 or -ENOENT. */
int kernel_names_find(const struct kernel_names *names, struct jfrprof_kernel_symbol *symbol);

#endif

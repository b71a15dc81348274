/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The processes that descend from some others at one moment, according to /proc. */
#ifndef JFRPROF_RECORDER_DESCENDANTS_H
#define JFRPROF_RECORDER_DESCENDANTS_H

#include <sys/types.h>

#include "base/buffer.h"

struct descendant {
	pid_t pid;
	pid_t parent;
	char name[64];
};

/* Zeroed, it is empty. Parents come before their children. */
struct descendants {
	ARRAY(struct descendant) found;
};

/* Leaves out @roots themselves, zombies and this process. Returns 0 or -errno. */
int descendants_find(struct descendants *descendants, const pid_t *roots, size_t nr_roots);
void descendants_free(struct descendants *descendants);

#endif

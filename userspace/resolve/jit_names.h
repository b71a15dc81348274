/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names for the code of one address space that has no file, from its perf-PID.map. */
#ifndef JFRPROF_RESOLVE_JIT_NAMES_H
#define JFRPROF_RESOLVE_JIT_NAMES_H

#include "resolve/files.h"
#include "resolve/processes.h"

struct jit_answer {
	bool named;	  /* all code without a name has one method */
	bool should_wait; /* the map is being read again, and may give a better one */
};

/* The method at @address, for a record of @thread from @time_ns; it is the space's reference. */
struct jfr_method *jit_names_method(struct files *files, const struct known_thread *thread,
				    uint64_t address, uint64_t time_ns, struct jit_answer *answer);

void jit_names_take_load(struct jit_names *names, struct files *files, struct load *load);

/* What the map takes; @names may be NULL. Dropping it keeps the names that were looked up. */
size_t jit_names_map_bytes(const struct jit_names *names);
void jit_names_drop_map(struct jit_names *names);

/* Accepts NULL. */
void jit_names_free(struct jit_names *names);

#endif

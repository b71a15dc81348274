/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's executable mappings. Unmapping is not reported: a region lasts until it is covered. */
#ifndef JFRPROF_SOURCE_PERF_REGIONS_H
#define JFRPROF_SOURCE_PERF_REGIONS_H

#include "source/perf/errand.h"
#include "source/perf/mapped_files.h"

struct region {
	uint64_t start, end, offset;
	struct mapped_file *file; /* a reference; NULL for generated code and the vDSO */
	bool is_vdso;
};

struct regions {
	ARRAY(struct region) list; /* by rising address */
	bool is_complete;	   /* no change has been missed */
	bool is_announced;
	bool has_generated_code;
	uint64_t announced_at_ns;
};

void regions_clear(struct regions *regions, struct mapped_files *files);
void regions_copy(struct regions *to, const struct regions *from);
void regions_add(struct regions *regions, struct mapped_files *files,
		 const struct seen_mapping *mapping);

/* Replaces them with what /proc shows now, if it shows anything. */
void regions_read(struct regions *regions, struct mapped_files *files, struct errands *errands,
		  pid_t pid, pid_t tid);

const struct region *regions_find(const struct regions *regions, uint64_t address);

/* Writes the FILE and MAPPINGS records that a stack needs. Returns false when out of memory. */
bool regions_announce(struct regions *regions, struct mapped_files *files, uint64_t space_id,
		      pid_t pid);

#endif

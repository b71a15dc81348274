/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stands in for /dev/jfrprof, so that the whole recorder can run on any machine with rings that a
 * test fills. It takes the place of userspace/source/session.c at link time.
 */
#ifndef JFRPROF_TESTS_SYNTHETIC_H
#define JFRPROF_TESTS_SYNTHETIC_H

#include <stdatomic.h>

#include "recorder/feature.h"

#define SYNTHETIC_MAX_DEPTH 512

struct synthetic {
	/* What the test sets. */
	unsigned int nr_cpus;
	size_t ring_bytes;
	struct recorder_options options; /* the target is filled in */
	const char *output_path;	 /* NULL for /dev/null */
	uint64_t max_size;	     /* what the output claims as its limit, as a repository does */
	const struct feature *probe; /* optional: is added with @context as its state */
	/* Writes the records of the next drain. Returns false to end the recording. */
	bool (*produce)(struct synthetic *session, unsigned int round);
	void *context;
	const char *file_path;	 /* what every file id stands for; NULL if none can be claimed */
	atomic_bool claims_hang; /* until it is cleared */
	uint64_t clock_step_ns;	 /* added to the time at each drain */

	/* What the test may read. */
	struct recorder *recorder;
	struct jfrprof_config config;
	struct recorder_summary summary;
	atomic_uint tables_loaded;
	uint64_t now_ns; /* rises with each record */
};

/* Records until produce() says so. Returns 0, or -errno after printing why. */
int synthetic_record(struct synthetic *session);

/* Copies @record as it is, padding first if need be. Returns false if the ring is full. */
bool synthetic_write(unsigned int cpu, const struct jfrprof_record *record);

/*
 * Fills in the header of @fixed, a record's struct, and writes it followed by @variable.
 * Returns false if the ring is full.
 */
bool synthetic_emit(unsigned int cpu, enum jfrprof_record_type type, const void *fixed,
		    size_t fixed_size, const void *variable, size_t variable_size);

/* SYNTHETIC_EMIT(0, FREE, free, NULL, 0, .space_id = 1, .block_id = 2) */
#define SYNTHETIC_EMIT(cpu, TYPE, tag, variable, variable_size, ...)    \
	synthetic_emit(cpu, JFRPROF_RECORD_##TYPE,                      \
		       &(struct jfrprof_##tag##_record){ __VA_ARGS__ }, \
		       sizeof(struct jfrprof_##tag##_record), variable, variable_size)

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The features that are fed by the malloc library in the target. */
#ifndef JFRPROF_FEATURES_HEAP_HEAP_H
#define JFRPROF_FEATURES_HEAP_HEAP_H

#include "features/shares/shares.h"

#define MALLOC_LIBRARY "libjfrprof-malloc.so"

struct leaks;

int allocations_install(struct shares *shares, struct error *error);
/* Leaves @result NULL if leaks are not tracked. */
int leaks_install(struct recorder *recorder, struct leaks **result, struct error *error);
int missing_library_install(struct recorder *recorder, struct error *error);
int preload_install(struct recorder *recorder, struct error *error);

static inline bool samples_heap(const struct recorder *recorder)
{
	const struct jfr_settings *settings = &recorder_options(recorder)->settings;

	return jfr_settings_wants(settings, JFR_ALLOCATION_SAMPLE) ||
	       jfr_settings_wants_leaks(settings);
}

/* The estimate of what a running process holds; 0 if @leaks is NULL. */
uint64_t leaks_live_bytes(const struct leaks *leaks, uint64_t space_id);

/* What a process's records say of whether its allocations are seen. Zeroed, they are not. */
struct heap_sight {
	uint32_t flags; /* JFRPROF_THREAD_* */
	bool malloc_reaches_library;
};

/* Takes a THREAD or an ALLOC record of the process. */
void heap_sight_take(struct heap_sight *sight, const struct jfrprof_record *record);
/* A literal, or NULL if they are seen. */
const char *heap_unmeasured_reason(const struct heap_sight *sight);

/* Its path in the tool's build tree or prefix, to be freed as MEM_ALLOCATIONS, or NULL. */
char *preload_find_library(void);

/* The bytes that a record stands for, with the samples that the source thinned out for it. */
uint64_t allocation_weight(const struct jfrprof_alloc_record *alloc);

/* The class that events give a block of this enum jfrprof_alloc_kind. */
const char *allocation_class(uint32_t kind);

#endif

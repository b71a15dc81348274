/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a set of recordings adds up to. Memory follows the distinct stacks, not the events. */
#ifndef JFRPROF_REPORT_MODEL_PROFILE_H
#define JFRPROF_REPORT_MODEL_PROFILE_H

#include "report/model/catalog.h"
#include "report/model/distribution.h"
#include "report/model/facts.h"
#include "report/model/gaps.h"
#include "report/model/incidents.h"
#include "report/model/memory.h"
#include "report/model/view.h"
#include "report/model/wait_totals.h"

/* The label of CPU time in the wall view, where a wait has that of its kind. */
#define WALL_RUNNING "running"

/* Events that agree in all of this are added up. Hashed as bytes. */
struct cell_key {
	uint32_t stack;
	uint32_t thread; /* for cpu and alloc, 0 unless the profile keeps threads */
	uint32_t label;	 /* string: a scope's name, a stall's state or an allocation's class */
	uint32_t waker;	 /* string: the thread that ended a stall */
	uint16_t slot;	 /* on the timeline; 0 unless the profile keeps one */
	uint8_t view;
	uint8_t open;  /* a stall that had not ended */
	uint32_t idle; /* a stall that is no trouble */
};

struct amount {
	uint64_t count;	  /* CPU periods, allocation samples, live blocks, scopes or stalls */
	uint64_t weight;  /* ns or bytes */
	uint64_t longest; /* a duration, or the age of a leak or of resident pages */
	double variance;  /* of a weight in bytes; see estimate_error() */
	union {
		uint64_t growth;   /* of either, in bytes; two's complement */
		uint64_t objects;  /* that allocation samples stand for */
		uint64_t runnable; /* the part of a stall spent waiting for a CPU */
	};
};

struct cell {
	struct cell_key key;
	struct amount amount;
};

struct timeline {
	int64_t start_ns;
	int64_t slot_ns; /* 0 if the profile keeps no timeline */
	uint32_t slots;
};

struct profile {
	struct catalog *catalog; /* may be shared with another profile */
	bool keeps_threads;
	bool keeps_wall; /* which has every CPU sample and stall a second time */
	struct timeline timeline;

	struct intern cell_keys;
	ARRAY(struct amount) amounts; /* by cell id - 1 */
	struct amount totals[STACK_VIEW_COUNT];
	struct map thread_weights[STACK_VIEW_COUNT]; /* thread -> weight */
	struct map scope_times;			     /* name -> struct distribution *, owned */
	struct symbol_gaps gaps;
	struct facts facts;
	struct incidents incidents;
	struct history history;
	struct wait_totals wait_totals;
	struct memory_findings memory;
};

void profile_init(struct profile *profile, struct catalog *catalog);
void profile_free(struct profile *profile);

/* From now on cells are kept apart by time. Call it before the first addition. */
void profile_keep_timeline(struct profile *profile, int64_t start_ns, int64_t end_ns);

/*
 * Adds an event, whose weight is spread evenly from @start_ns to @end_ns. These may be equal.
 * Both return 0 or -ENOMEM.
 */
int profile_add(struct profile *profile, struct cell event, int64_t start_ns, int64_t end_ns);
int profile_add_scope_time(struct profile *profile, uint32_t name, uint64_t duration_ns,
			   uint64_t count);

static inline size_t profile_cell_count(const struct profile *profile)
{
	return profile->amounts.count;
}

struct cell profile_cell(const struct profile *profile, size_t index);

/* The durations of the scopes called @name, or NULL if there were none. */
static inline struct distribution *profile_scope_times(const struct profile *profile, uint32_t name)
{
	return map_get(&profile->scope_times, name);
}

static inline bool profile_has(const struct profile *profile, enum view view)
{
	return profile->totals[view].count || profile->totals[view].weight;
}

void amount_add(struct amount *sum, const struct amount *amount);

#endif

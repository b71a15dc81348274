/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a set of recordings adds up to. Memory follows the distinct stacks, not the events. */
#ifndef JFRPROF_REPORT_MODEL_PROFILE_H
#define JFRPROF_REPORT_MODEL_PROFILE_H

#include "report/model/catalog.h"
#include "report/model/distribution.h"
#include "report/model/event_log.h"
#include "report/model/facts.h"
#include "report/model/gaps.h"
#include "report/model/incidents.h"
#include "report/model/memory.h"
#include "report/model/timeline.h"
#include "report/model/view.h"
#include "report/model/wait_totals.h"

/* The label of CPU time in the wall view, where a wait has that of its kind. */
#define WALL_RUNNING "running"

/* Names beyond so many are added up as one, which the recorder also uses in a flood. */
#define PROFILE_MOST_SCOPE_NAMES 10000
#define OTHER_SCOPE_NAMES "[other names]"

/* What --by ranks. */
enum ranking_unit {
	RANK_BY_FUNCTION,
	RANK_BY_LINE,
	RANK_BY_THREAD,
	RANK_BY_PROCESS,
};

extern const char *const ranking_unit_names[RANK_BY_PROCESS + 1];

struct profile {
	struct catalog *catalog; /* may be shared with another profile */
	bool keeps_threads;
	bool keeps_wall;     /* which has every CPU sample and stall a second time */
	bool keeps_programs; /* in place of threads: a cell's thread has only its process's name */
	enum ranking_unit
		roots; /* by thread or process: each stack gets that one's name as its root */
	struct timeline timeline;
	struct event_log log;

	struct cells cells;
	struct map rooted_stacks; /* name << 32 | stack -> stack */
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

/* Adds an event from @start_ns to @end_ns, which may be equal. These return 0 or -ENOMEM. */
int profile_add(struct profile *profile, struct cell event, int64_t start_ns, int64_t end_ns);
/* The same for many, which are spread evenly over that time. */
int profile_add_many(struct profile *profile, struct cell events, int64_t start_ns, int64_t end_ns);
int profile_add_scope_time(struct profile *profile, uint32_t name, uint64_t duration_ns,
			   uint64_t count);

static inline size_t profile_cell_count(const struct profile *profile)
{
	return profile->cells.amounts.count;
}

static inline struct cell profile_cell(const struct profile *profile, size_t index)
{
	return cells_at(&profile->cells, index);
}

/* The durations of the scopes called @name, or NULL if there were none. */
static inline struct distribution *profile_scope_times(const struct profile *profile, uint32_t name)
{
	return map_get(&profile->scope_times, name);
}

static inline bool profile_has(const struct profile *profile, enum view view)
{
	return profile->totals[view].count || profile->totals[view].weight;
}

#endif

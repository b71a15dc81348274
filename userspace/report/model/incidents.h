/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What went wrong in a recording: deaths and deadlocks, and the dumps and warnings around them. */
#ifndef JFRPROF_REPORT_MODEL_INCIDENTS_H
#define JFRPROF_REPORT_MODEL_INCIDENTS_H

#include "base/buffer.h"

/* How many a summary shows. */
#define INCIDENTS_IN_BRIEF 8

/* The gravest first. */
enum incident_kind {
	INCIDENT_CRASH,
	INCIDENT_OOM,
	INCIDENT_DEADLOCK,
	INCIDENT_EXIT,	 /* with a status other than 0 */
	INCIDENT_KILL,	 /* by a signal that is no crash's */
	INCIDENT_ENDING, /* a process was ending, and the recording does not say how */
	INCIDENT_DUMP,
	INCIDENT_WARNING,
};

/* In these structs, threads, stacks and strings are the catalog's ids, and 0 where not known. */
struct incident_signal {
	int64_t time_ns;
	int number; /* 0 if there was no such signal */
	uint32_t name;
	uint32_t thread, stack;
	bool has_address;
	uint64_t address; /* whose access faulted */
};

struct incident_thread {
	uint32_t thread, stack;
	uint32_t state;	   /* string; 0 for a thread of a process that was ending */
	uint32_t kind;	   /* string: what it waited for */
	uint32_t holder;   /* thread */
	uint64_t lock;	   /* the address of the futex that it waited on, or 0 */
	int64_t waited_ns; /* at least; known only in a deadlock */
};

struct incident {
	int64_t time_ns;
	enum incident_kind kind;
	uint32_t text; /* string: a warning, or a dump's reasons (0 at a recording's end) */

	/* Deaths and deadlocks. */
	uint32_t pid, process_name;
	uint64_t more_like_it; /* that it stands for, in a flood */
	int64_t exited_ns;     /* 0 if the recording lacks the exit */
	int status;
	struct incident_signal signal; /* that ended the process */
	struct incident_signal fault;  /* the last that the process handled itself */

	/*
	 * A dump's threads; a death's, but for the one that took the signal; or a deadlock's cycle,
	 * in which each waits for the next, and the last for the first.
	 */
	ARRAY(struct incident_thread) threads;
	uint64_t threads_left_out; /* by a filter, or to bound memory */
};

/* Zeroed, it is empty. Memory is bounded: the oldest of the least grave are given up first. */
struct incidents {
	ARRAY(struct incident) list; /* in the order of the recording */
	uint64_t left_out;
	size_t nr_threads;
};

/* Appends a zeroed incident, which may move or remove the others. NULL when out of memory. */
struct incident *incidents_add(struct incidents *incidents, enum incident_kind kind,
			       int64_t time_ns);
/* Returns 0 or -ENOMEM. */
int incidents_add_thread(struct incidents *incidents, struct incident *incident,
			 const struct incident_thread *thread);
/* For one that has turned out to be none. It moves those after it. */
void incidents_remove(struct incidents *incidents, struct incident *incident);
void incidents_free(struct incidents *incidents);

static inline uint64_t incidents_total(const struct incidents *incidents)
{
	return incidents->list.count + incidents->left_out;
}

static inline bool incident_is_death(const struct incident *incident)
{
	return incident->kind < INCIDENT_DUMP && incident->kind != INCIDENT_DEADLOCK;
}

/* Goes through the incidents that are worth most, in their order: the gravest, then the latest. */
struct incident_choice {
	const struct incident *next, *end;
	int least_gravity;
	size_t to_skip; /* of that gravity */
};

struct incident_choice incidents_choose(const struct incidents *incidents, size_t most);
/* NULL after the last. */
const struct incident *incident_choice_next(struct incident_choice *choice);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The slowest scopes and the longest waits that are not idle, each with where its time went. */
#ifndef JFRPROF_REPORT_MODEL_FINDINGS_H
#define JFRPROF_REPORT_MODEL_FINDINGS_H

#include "report/model/causes.h"

#define MOST_FINDINGS 20

/* Zeroed, it asks for the worst. The profile's filter narrows it further. */
struct question {
	int64_t at_ns;	   /* only what was going on then; 0 for any time */
	const char *scope; /* only scopes with this name or glob; or NULL */
	bool may_be_idle;  /* if nothing else answers it */
};

struct finding {
	struct wait subject;
	struct causes causes; /* they add up to the subject's length */
	/* The waits on the way to the first cause, outermost first. A wait is its own first link. */
	struct wait_list chain;
	uint64_t unexplained_ns;
	size_t like; /* the index of the first finding with this stack and first cause; maybe its own */
};

struct findings {
	ARRAY(struct finding) list; /* deadlocks first, and then the longest */
};

/*
 * Fills the zeroed @findings from a profile whose history is detailed. A wait that is a link in
 * another's chain is left out. Returns 0 or -ENOMEM; free it either way.
 */
int findings_make(struct findings *findings, const struct profile *profile,
		  const struct question *question);
void findings_free(struct findings *findings);

/* The same for one wait in the profile's history. */
int finding_make(struct finding *finding, const struct profile *profile,
		 const struct wait *subject);
void finding_free(struct finding *finding);

static inline bool finding_is_deadlock(const struct finding *finding)
{
	return finding->causes.count && finding->causes.items[0].kind == CAUSE_DEADLOCK;
}

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows one wait or scope back from waiter to waker, and charges each stretch of it to what the
 * last thread on that trail was doing. What the recording does not show is charged as unknown.
 */
#ifndef JFRPROF_REPORT_MODEL_TRAIL_H
#define JFRPROF_REPORT_MODEL_TRAIL_H

#include "report/model/profile.h"

/* Hashed as bytes. */
struct charge_key {
	uint32_t kind; /* enum cause_kind */
	uint32_t thread;
	uint32_t wait_kind; /* of the wait in which the trail ends, if it does */
	uint32_t stack;	    /* or 0 */
	uint32_t link;	    /* through which the trail reached the thread: its index + 1, or 0 */
};

struct trail_link {
	const struct wait *wait;
	uint32_t parent;   /* likewise */
	int64_t common_ns; /* the part of the wait that lies on the trail */
};

struct trail {
	struct intern charge_keys;
	ARRAY(double) charged_ns; /* by key id - 1; they add up to the subject's length */
	ARRAY(struct trail_link) links;
};

/* @subject is in the profile's history, or a series. Returns 0 or -ENOMEM; free @trail either way. */
int trail_follow(struct trail *trail, const struct profile *profile, const struct wait *subject);
void trail_free(struct trail *trail);

#endif

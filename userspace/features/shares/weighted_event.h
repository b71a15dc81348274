/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An event that a target can make at will, and that may come to stand for others like it. */
#ifndef JFRPROF_FEATURES_SHARES_WEIGHTED_EVENT_H
#define JFRPROF_FEATURES_SHARES_WEIGHTED_EVENT_H

#include "resolve/event.h"

/* The label that thinning gives to the events whose own label occurred only once among many. */
#define ONE_OFF_LABEL 0

struct weighted_event {
	uint64_t time;
	uint64_t size;	/* its own duration, bytes or gravity; the greatest are never merged */
	uint64_t count; /* of the events that it stands for, with itself */
	uint64_t total; /* of their sizes */
	uint64_t
		label; /* a hash of what a report groups by; only equal ones merge, if they are few */
	struct jfr_thread *thread, *waker, *holder;
	struct jfr_stack *stack;
	union {
		char scope_name[JFRPROF_SCOPE_NAME_SIZE];
		char title[JFRPROF_TITLE_SIZE];
		const char *allocation_class;
		struct {
			int number, code;
			bool has_address;
			uint64_t address;
		} signal;
		struct {
			const char *state, *kind;
			uint64_t runnable_ns, lock;
			uint64_t span_ns, lag_ns; /* where the waits lie that it stands for */
			bool is_signalled, is_remainder;
		} stall;
		struct {
			uint32_t pid, status;
			bool oom_killed, failed;
			char name[JFRPROF_COMM_SIZE];
		} exit;
	};
	/* Thinning's own. */
	double importance;
	bool label_recurred;
};

/* A copy that holds its constants, or NULL when out of memory. */
struct weighted_event *weighted_event_keep(const struct weighted_event *event);
void weighted_event_free(struct weighted_event *event);

#endif

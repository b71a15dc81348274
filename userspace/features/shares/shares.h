/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps the events that targets can make at will to a part of the output, and divides that fairly.
 *
 * Together they have an allowance of bytes a second, of which some can be saved up for a burst.
 * While it lasts, each event is written at once. After that, a stream (one kind of event from one
 * process) that wants more than an equal share is held back until the next tick, and thinned.
 */
#ifndef JFRPROF_FEATURES_SHARES_SHARES_H
#define JFRPROF_FEATURES_SHARES_SHARES_H

#include "features/shares/thinning.h"
#include "recorder/feature.h"

/* In the place of a thread's name that was over the share. */
#define THINNED_NAME "[renamed]"

struct shares;

enum share_kind_id {
	SHARE_SCOPES,
	SHARE_ALLOCATIONS,
	SHARE_STALLS,
	SHARE_SHORT_WAITS,
	SHARE_WAKEUPS,
	SHARE_TITLES,
	SHARE_EXITS,
	SHARE_SIGNALS,
	SHARE_HANDLED_FAULTS,
	SHARE_RENAMES,
	NR_SHARE_KINDS
};

struct share_kind {
	enum share_kind_id id;
	const char *event;  /* as jfrprof.EventsLost names it */
	const char *plural; /* for a warning */
	enum thinning_chance chance;
	bool is_detail; /* of another kind, whose warning is enough */
	/* NULL for a kind that only uses shares_allow(). */
	void (*write)(struct jfr_writer *writer, const struct weighted_event *event);
};

/* Who an event is charged to. The young children of a process share one account. */
struct account {
	uint32_t pid;
	bool of_children;
	char name[JFRPROF_COMM_SIZE]; /* of the process that made the event */
};

struct account account_of(const struct event *event);
struct account account_of_parent(const struct thread *thread);

/* The recorder owns @shares, and frees it after the features that are added later. */
int shares_install(struct recorder *recorder, struct shares **shares, struct error *error);
struct recorder *shares_recorder(const struct shares *shares);

/* Writes @event, now or at the next tick, or adds it to another. @kind must be static. */
void shares_offer(struct shares *shares, const struct share_kind *kind,
		  const struct account *account, const struct weighted_event *event);

/* For what cannot wait or be merged: charges @bytes, or counts one as lost and returns false. */
bool shares_allow(struct shares *shares, const struct share_kind *kind,
		  const struct account *account, size_t bytes);

/* Writes all that is held back. It is done at each tick and dump, before later features' hooks. */
void shares_settle(struct shares *shares);

#endif

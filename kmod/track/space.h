/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The address spaces of a session's threads, keyed by mm. */
#ifndef JFRPROF_KMOD_TRACK_SPACE_H
#define JFRPROF_KMOD_TRACK_SPACE_H

#include "core/buckets.h"
#include "core/ring.h"
#include "core/state.h"
#include "core/thinning.h"
#include "track/cpu_reading.h"

#define JFRPROF_SIGNAL_PLACE_BITS 8

/* Counted by its threads and by the list of stale spaces; freed a grace period after the last. */
struct jfrprof_space {
	struct mm_struct *mm; /* mmgrab() only: more would delay exit and keep files busy */
	struct jfrprof_snapshot __rcu *snapshot; /* holds a reference; NULL until first needed */
	u64 reported_serial;			 /* of the snapshot that the reader has */
	u64 id;
	atomic_long_t *account; /* of the user that it began with; pays for its snapshots */
	struct jfrprof_resident resident_at_start;

	/* Under the session's lock. */
	struct hlist_node hash, id_hash;
	struct list_head link; /* in spaces.stale, or once unreferenced in spaces.ending */
	unsigned int references;
	pid_t owner;
	u32 end_flags;
	bool stale;
	bool missed; /* a walk has found the snapshot wanting */

	bool known;	 /* some record has named it */
	bool has_blocks; /* an ALLOC record was written */
	bool owes_gap;
	u64 next_refresh_ns; /* the worker's */

	u64 runtime_memo; /* track/runtime.c */

	/* events/exit.c */
	struct {
		pid_t last_exited, last_signalled; /* so that each process is reported once */
		bool asked_for_files;
		/* The signals of a crash that were handled; under the process's signal lock. */
		pid_t last_handler;
		bool last_is_unsent;
		u64 faulted_at;
		u32 second, nr_handled;
		DECLARE_BITMAP(places,
			       1 << JFRPROF_SIGNAL_PLACE_BITS); /* of that second's, hashed */
	} exits;
	/* stack/remote_stack.c and events/blocked.c, under control_mutex */
	struct {
		u32 round;
		bool refreshed; /* in that round */
		u32 title_round;
	} blocked;
	/* events/library_calls.c, under the session's lock: those the reader has been told of */
	u32 libraries;
	/* The listener's traits, kept here because the listener ends before the process's last event. */
	atomic_t library_traits;
	struct jfrprof_thinning scopes, allocs;
	struct jfrprof_thinning stalls; /* events/stall_choice.c */
	/* events/title.c: the latest that the reader has */
	struct {
		u32 hash, nr_written;
		unsigned long written_at; /* jiffies */
	} title;
	/* events/load.c, under control_mutex */
	struct {
		u32 resident_round, cpu_round; /* the last in which each was read */
		struct jfrprof_cpu_reading reported;
	} load;
};

/* Context: interrupts off. */
static inline struct jfrprof_snapshot *jfrprof_snapshot_of(const struct jfrprof_space *space)
{
	return rcu_dereference_sched(space->snapshot);
}

/* Context: RCU, or reclaim_mutex, which keeps every space from being freed. */
#define jfrprof_for_each_space(session, bucket, space) \
	jfrprof_for_each_in_table(session, (session)->spaces.by_mm, bucket, space)

/* A record has named the space, so the reader must be told of its end. */
static inline void jfrprof_space_mark_known(struct jfrprof_space *space)
{
	WRITE_ONCE(space->known, true);
}

static inline bool jfrprof_space_has_blocks(const struct jfrprof_space *space)
{
	return READ_ONCE(space->has_blocks);
}

/* An ALLOC record was written, so the space's frees matter from now on. */
static inline void jfrprof_space_mark_has_blocks(struct jfrprof_space *space)
{
	if (!jfrprof_space_has_blocks(space))
		WRITE_ONCE(space->has_blocks, true);
}

/* Locks cannot be held while allocating, so callers bring a spare that may turn out unused. */
struct jfrprof_space *jfrprof_space_alloc(struct jfrprof_session *session, gfp_t gfp);
void jfrprof_space_discard(struct jfrprof_session *session, struct jfrprof_space *spare);

/* Context: RCU, or interrupts off. */
struct jfrprof_space *jfrprof_space_find(struct jfrprof_session *session,
					 const struct mm_struct *mm);
struct jfrprof_space *jfrprof_space_with_id(struct jfrprof_session *session, u64 id);

/* Context: these hold the session's lock. @task's mm is stable; NULL if a spare was needed. */
struct jfrprof_space *jfrprof_space_get(struct jfrprof_session *session, struct task_struct *task,
					struct jfrprof_space **spare, struct jfrprof_space *parent);
void jfrprof_space_put(struct jfrprof_session *session, struct jfrprof_space *space);
void jfrprof_space_put_at_exec(struct jfrprof_session *session, struct jfrprof_space *space);

/*
 * Makes sure that the reader has the space's newest snapshot and its files. Fails with ENOSPC, or
 * with E2BIG if that is too much for an interrupt: the worker then does it. Context: interrupts off.
 */
int jfrprof_space_report_few_mappings(struct jfrprof_session *session, struct jfrprof_space *space,
				      enum jfrprof_fill fill);
/* The same for a snapshot of any size. Fails with ENOSPC. Context: may sleep. */
int jfrprof_space_report_mappings(struct jfrprof_session *session, struct jfrprof_space *space,
				  enum jfrprof_fill fill);

/* Makes the libraries in the session's processes, and in no others, ask again. Context: a task. */
void jfrprof_spaces_notify_libraries(struct jfrprof_session *session);

/* Has the worker build and report a new snapshot. Context: interrupts off. */
void jfrprof_space_mark_stale(struct jfrprof_session *session, struct jfrprof_space *space);
/* Returns false if some space must be tried again later. Context: may sleep. */
bool jfrprof_spaces_refresh(struct jfrprof_session *session);

/* Says that frees went unreported, now or when there is room. Context: interrupts off. */
void jfrprof_space_lose_frees(struct jfrprof_session *session, struct jfrprof_space *space);
/* Returns false if a HEAP_GAP record is still owed. Context: any. */
bool jfrprof_space_report_gap(struct jfrprof_session *session, struct jfrprof_space *space,
			      enum jfrprof_fill fill);

/* Context: these hold reclaim_mutex, and return false if a ring had no room. */
bool jfrprof_spaces_report_gaps(struct jfrprof_session *session);
bool jfrprof_spaces_unpublish(struct jfrprof_session *session, struct list_head *unpublished);

void jfrprof_spaces_free(struct jfrprof_session *session, struct list_head *unpublished);
/* @buckets has session->nr_buckets empty entries, and lasts as long as the session. */
void jfrprof_spaces_init(struct jfrprof_session *session, struct hlist_head *buckets);
void jfrprof_spaces_destroy(struct jfrprof_session *session);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A session's threads, keyed by task pointer. */
#ifndef JFRPROF_KMOD_TRACK_THREAD_H
#define JFRPROF_KMOD_TRACK_THREAD_H

#include <linux/cred.h>
#include <linux/sched.h>

#include "arch/x86_64/faults.h"
#include "core/buckets.h"
#include "core/ring.h"
#include "core/state.h"
#include "track/cpu_clock.h"
#include "track/cpu_reading.h"
#include "track/wait_lanes.h"

enum jfrprof_thread_state {
	JFRPROF_THREAD_RECORDED,
	JFRPROF_THREAD_AWAITING_EXEC,
	JFRPROF_THREAD_OUTSIDE, /* has left the cgroup */
	JFRPROF_THREAD_DEAD,
};

enum jfrprof_leaving {
	JFRPROF_LEFT_ASLEEP,
	JFRPROF_LEFT_RUNNABLE,
	JFRPROF_LEFT_THROTTLED, /* runnable, but its cgroup had used up its quota */
};

/* What is worth noting of a waker only once a wait is a stall. */
struct jfrprof_stall_waker {
	u64 at;
	bool exits;
	u32 pid, tid; /* in the session's namespace */
	char process_name[JFRPROF_COMM_SIZE];
};

/* How the thread last left the CPU, and what brought it back. Kept only while stalls are on. */
struct jfrprof_absence {
	u64 watched_since;
	u64 left_at;
	u64 gave_up_at; /* when a try for an interpreter's lock timed out; 0 after any other */
	u8 leaving;	/* enum jfrprof_leaving */
	/* Written by the waker, which the scheduler orders before the thread's next switch-in. */
	unsigned int task_state; /* TASK_* */
	u64 woken_at;
	pid_t waker_tid;		    /* in the initial namespace; 0 for an interrupt */
	char waker_name[JFRPROF_COMM_SIZE]; /* may lack its NUL */
	/* Written at switch-in. */
	struct jfrprof_wait_lane short_lane;
	struct jfrprof_stall_lane stall_lanes[JFRPROF_LANE_SHORT];
	/* Written by the waker of a stall, and valid while its time is woken_at. */
	struct jfrprof_stall_waker stall_waker;
	u64 packet_woke_at; /* likewise; the waker may have been a local packet's sender */
	u64 ongoing_since; /* events/blocked.c: the start of the last stall reported before its end */
	u64 reported_ns;   /* track/wait_totals.c, under reclaim_mutex */
};

/* A newborn thread has been waiting for a CPU from the start. */
static inline void jfrprof_absence_init(struct jfrprof_absence *absence, bool newborn)
{
	absence->watched_since = ktime_get_ns();
	jfrprof_lane_begin_period(&absence->short_lane, JFRPROF_LEAST_SHORT_PERIOD_NS,
				  absence->watched_since);
	if (newborn) {
		absence->left_at = absence->watched_since;
		absence->leaving = JFRPROF_LEFT_RUNNABLE;
	}
}

/* Owned by the session's table, and freed a grace period after the task's last switch. */
struct jfrprof_thread {
	struct hlist_node hash;
	/* Holds no reference. NULL from the last switch on, so valid under RCU until STOP. */
	struct task_struct *task;
	atomic_t state;
	bool follow_children;
	bool announced;	  /* the reader has the identity as it is now */
	bool known;	  /* the reader has had some identity */
	bool owes_sample; /* one fell due too late for the timer; set at the last switch */
	struct jfrprof_clock clock;	   /* used by the CPU that the thread is on */
	struct jfrprof_space __rcu *space; /* holds a reference; changed under the session's lock */
	struct jfrprof_thread_record identity; /* likewise changed under the lock */
	atomic64_t lost_periods;	       /* not yet reported */
	u32 blocked_round; /* stack/remote_stack.c: the last round that reported the thread */
	unsigned long runtime_state;	/* stack/runtime_walk.c: the interpreter's, as last found */
	struct jfrprof_absence absence; /* events/stall.c */
	/* events/load.c, under control_mutex */
	struct {
		u64 seen_ns; /* the total at the last round */
		struct jfrprof_cpu_reading reported;
	} load;
	/* events/faults.c, on the thread's CPU. Emptied at exec. */
	struct {
		struct jfrprof_huge_table huge_table;
		u64 space_term; /* of jfrprof_watched_page(); set with huge_table */
		/* Of its last record. */
		u64 address;
		u32 nr_pages;
	} last_fault;
	struct llist_node dead;
	struct list_head ending;
};

/* What a new thread starts with. */
struct jfrprof_thread_origin {
	enum jfrprof_thread_state state;
	bool follow_children;
	bool newborn;
	struct jfrprof_space *parent_space; /* lends its snapshot; may be NULL */
};

static inline struct hlist_head *jfrprof_thread_bucket(struct jfrprof_session *session,
						       const struct task_struct *task)
{
	return session->threads_by_task + jfrprof_bucket(task, session->last_bucket);
}

/* Context: for these three, RCU or interrupts off. */
static inline const struct hlist_node *jfrprof_thread_chain(struct jfrprof_session *session,
							    const struct task_struct *task)
{
	return rcu_dereference_check(hlist_first_rcu(jfrprof_thread_bucket(session, task)),
				     rcu_read_lock_any_held());
}

static inline struct jfrprof_thread *jfrprof_thread_in_chain(const struct hlist_node *chain,
							     const struct task_struct *task)
{
	struct jfrprof_thread *thread = hlist_entry_safe(chain, struct jfrprof_thread, hash);

	hlist_for_each_entry_from_rcu(thread,
				      hash) if (READ_ONCE(thread->task) == task) return thread;
	return NULL;
}

static inline struct jfrprof_thread *jfrprof_thread_find(struct jfrprof_session *session,
							 const struct task_struct *task)
{
	return jfrprof_thread_in_chain(jfrprof_thread_chain(session, task), task);
}

/* Context: reclaim_mutex, which keeps every thread in the table. */
#define jfrprof_for_each_thread(session, bucket, thread) \
	jfrprof_for_each_in_table(session, (session)->threads_by_task, bucket, thread)

static inline unsigned int jfrprof_nr_live_threads(const struct jfrprof_session *session)
{
	return atomic_read(&session->threads.nr_live);
}

/* Notes periods that have no sample, for a later CPU_LOST record. */
static inline void jfrprof_thread_lose_periods(struct jfrprof_thread *thread, u64 periods)
{
	atomic64_add(periods, &thread->lost_periods);
}

/* Has the reaper write one last sample. Context: the thread's last switch. */
static inline void jfrprof_thread_owe_sample(struct jfrprof_thread *thread)
{
	thread->owes_sample = true;
}

static inline bool jfrprof_thread_recorded(const struct jfrprof_thread *thread)
{
	return atomic_read(&thread->state) == JFRPROF_THREAD_RECORDED;
}

/* Names are padded with NULs, and compared at every event: two words are cheaper than memcmp(). */
static inline bool jfrprof_same_name(const char *a, const char *b)
{
	typedef u64 __aligned(1) word;
	const word *x = (const word *)a, *y = (const word *)b;

	static_assert(2 * sizeof(word) == JFRPROF_COMM_SIZE && JFRPROF_COMM_SIZE <= TASK_COMM_LEN);
	return x[0] == y[0] && x[1] == y[1];
}

/* Takes no lock, so a rename at the same moment can give a mix of both names. */
static inline void jfrprof_copy_name(char name[JFRPROF_COMM_SIZE], const struct task_struct *task)
{
	memcpy(name, task->comm, JFRPROF_COMM_SIZE - 1);
	name[JFRPROF_COMM_SIZE - 1] = 0;
}

/* Does nothing if @task is there already. Context: a task; the caller keeps @task alive. */
int jfrprof_thread_add(struct jfrprof_session *session, struct task_struct *task,
		       const struct jfrprof_thread_origin *origin, gfp_t gfp);
/* Gives the current thread its new address space. Context: the exec probe. */
void jfrprof_thread_exec(struct jfrprof_session *session, struct jfrprof_thread *thread);
/* Returns the previous state. A dead thread stays dead. Context: any. */
enum jfrprof_thread_state jfrprof_thread_set_state(struct jfrprof_session *session,
						   struct jfrprof_thread *thread,
						   enum jfrprof_thread_state state);

/*
 * Tells a reader that samples memory of a program that has had no event, and may never have one,
 * so that it can say whether it is measured, and how it grows. Context: RCU; @task is the thread's.
 */
void jfrprof_thread_introduce(struct jfrprof_session *session, struct jfrprof_thread *thread,
			      struct task_struct *task);

bool jfrprof_thread_announce_slow(struct jfrprof_session *session, struct jfrprof_thread *thread,
				  struct task_struct *task, enum jfrprof_fill fill);

/*
 * Makes sure that the reader knows the thread under its present names; false if there is no room.
 * Context: interrupts off. @task is the thread's.
 */
static inline bool jfrprof_thread_announce(struct jfrprof_session *session,
					   struct jfrprof_thread *thread, struct task_struct *task,
					   enum jfrprof_fill fill)
{
	const struct jfrprof_thread_record *identity = &thread->identity;

	/* The THREAD record before ours. Pairs with the release in the slow path. */
	if (likely(smp_load_acquire(&thread->announced) && pid_alive(task) &&
		   identity->uid == __kuid_val(rcu_dereference_sched(task->real_cred)->euid) &&
		   jfrprof_same_name(identity->name, task->comm) &&
		   jfrprof_same_name(identity->process_name, task->group_leader->comm)))
		return true;
	return jfrprof_thread_announce_slow(session, thread, task, fill);
}

/* Context: these hold reclaim_mutex, and return false if a ring had no room. */
/* This one writes the sums of the thread's sampled waits, if they have changed. */
bool jfrprof_thread_report_waits(struct jfrprof_session *session, struct jfrprof_thread *thread);
bool jfrprof_threads_report_losses(struct jfrprof_session *session);
bool jfrprof_threads_unpublish(struct jfrprof_session *session, struct list_head *unpublished);

void jfrprof_threads_free(struct jfrprof_session *session, struct list_head *unpublished);
void jfrprof_threads_init(struct jfrprof_session *session);
void jfrprof_threads_destroy(struct jfrprof_session *session);

#endif

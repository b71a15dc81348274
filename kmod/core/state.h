/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What all units share. A session is one recording, with its own targets, rings and tables. */
#ifndef JFRPROF_KMOD_CORE_STATE_H
#define JFRPROF_KMOD_CORE_STATE_H

#include <linux/cgroup.h>
#include <linux/hashtable.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/siphash.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "core/memory.h"
#include "uapi/jfrprof.h"
#include "uapi/jfrprof_netlink.h"

#define JFRPROF_THREAD_HASH_BITS 12
#define JFRPROF_SPACE_HASH_BITS 10
#define JFRPROF_FILE_HASH_BITS 12

/* What one CPU holds for one session. Only that CPU writes it, with interrupts off. */
struct jfrprof_cpu {
	struct jfrprof_thread *running; /* the current task, if it is being recorded */
	u64 clock_offset;		/* running's CPU time less ktime_get() */
	u64 expiry; /* of the timer: U64_MAX while idle, 0 while it must not be armed */
	u64 rest_until;
	u64 seed;
	struct jfrprof_buffers *buffers; /* NULL until first online; then kept to the end */
	struct jfrprof_session *session;
	struct hrtimer timer;

	/* A stall that has ended, on its way from the scheduler's probe to stall_work. */
	struct irq_work stall_work;
	struct jfrprof_thread *stalled;
	struct jfrprof_stall_record stall;

	u64 longest_event_ns;
	u64 counters[JFRPROF_NR_COUNTERS];
};

/*
 * Owned by the open file, which each mapping of a ring keeps open.
 *
 * Lock order: jfrprof_sessions_mutex or control_mutex, reclaim_mutex, a target's mmap lock (only
 * ever tried) or task_lock(), lock.
 */
struct jfrprof_session {
	struct jfrprof_cpu __percpu *cpus;
	/* Written under control_mutex and lock; the hot paths use READ_ONCE() on single fields. */
	struct jfrprof_config config;
	u64 stalls_since;
	/* While not 0, a thread can be recorded and running but not cpu->running. */
	atomic_t nr_scans;

	/* Fixed at creation. */
	u32 id;
	u32 max_depth;
	u32 stack_copy_bytes;
	u32 ring_bytes;
	struct pid_namespace *pid_ns;
	kuid_t owner_uid;
	pid_t owner_pid;
	u64 created_ns;
	char name[JFRPROF_SESSION_NAME_SIZE];

	struct mutex control_mutex; /* serialises configure, attach, stop and report-blocked */
	enum jfrprof_target_kind target_kind; /* set once, after cgroup */
	struct cgroup *cgroup;
	u32 listed_pids[JFRPROF_MAX_LISTED_PIDS];
	u32 nr_listed_pids;
	bool stopped;
	unsigned long probes; /* a bit for each that is registered */
	u32 blocked_round;
	unsigned int blocked_naps; /* in this round */

	/* While held, no thread, space, snapshot, file or table is freed. */
	struct mutex reclaim_mutex;
	struct list_head ending_threads; /* dead, and waiting for room for their last records */
	struct list_head loaded_tables;

	/* Guards changes to the hash tables, and what follows. The scheduler's probe never takes it. */
	raw_spinlock_t lock ____cacheline_aligned;
	u64 last_thread_id, last_space_id, last_snapshot_serial;
	u32 last_file_id;
	struct list_head stale_spaces;
	struct list_head ending_spaces;
	struct list_head held_files;   /* oldest first */
	struct list_head unused_files; /* likewise */
	unsigned int nr_unused_files;
	struct list_head spare_files;
	struct list_head spare_snapshots;
	unsigned int nr_spare_files, nr_spare_snapshots;

	struct llist_head dead_threads;
	struct llist_head dead_snapshots;
	atomic_t nr_threads;
	atomic_t nr_rings;
	atomic64_t orphan_periods; /* lost by threads that the reader never heard of */
	atomic64_t stall_window;   /* the second in the high half, its stalls in the low */

	unsigned long requests ____cacheline_aligned; /* a bit for each enum jfrprof_request */
	bool closing;
	struct irq_work request_work;
	struct delayed_work refresh_work, reap_work, loss_work;
	struct work_struct rescan_work;
	unsigned long next_loss_notice; /* jiffies */
	wait_queue_head_t reader;

	struct jfrprof_memory memory;
	struct list_head link; /* in jfrprof_sessions */
	struct hlist_node hotplug;

	/* Looked up under RCU. */
	DECLARE_HASHTABLE(threads, JFRPROF_THREAD_HASH_BITS);
	DECLARE_HASHTABLE(spaces, JFRPROF_SPACE_HASH_BITS);
	/* Looked up under lock. */
	DECLARE_HASHTABLE(files_by_inode, JFRPROF_FILE_HASH_BITS);
	DECLARE_HASHTABLE(files_by_id, JFRPROF_FILE_HASH_BITS);
	siphash_key_t file_hash_key;
	struct jfrprof_file *vdso;
};

/* Changed under the mutex; the list can also be read under RCU. */
extern struct mutex jfrprof_sessions_mutex;
extern struct list_head jfrprof_sessions;
extern unsigned int jfrprof_nr_sessions;

#define jfrprof_count(session, counter, n) \
	this_cpu_add((session)->cpus->counters[JFRPROF_COUNT_##counter], n)

static inline bool jfrprof_session_has(const struct jfrprof_session *session, u32 config_flag)
{
	return READ_ONCE(session->config.out_flags) & config_flag;
}

static inline enum jfrprof_target_kind jfrprof_target_kind(const struct jfrprof_session *session)
{
	/* Before the cgroup. Pairs with the release in jfrprof_target_add(). */
	return smp_load_acquire(&session->target_kind);
}

/* The table learns of a move out of the cgroup a moment late. Context: interrupts off. */
static inline bool jfrprof_target_still_covers_current(const struct jfrprof_session *session)
{
	return likely(!session->cgroup) || task_under_cgroup_hierarchy(current, session->cgroup);
}

#endif

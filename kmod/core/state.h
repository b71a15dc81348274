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

#include "core/cgroup_path.h"
#include "core/memory.h"
#include "core/pacing.h"
#include "uapi/jfrprof.h"
#include "uapi/jfrprof_netlink.h"

#define JFRPROF_FILE_HASH_BITS 12
#define JFRPROF_SPACE_HASH_BITS 10
#define JFRPROF_ACCOUNT_BITS 8

/*
 * Each embedded struct below belongs to the unit that its comment names. Only that unit touches
 * its fields; it sets them up in its _init(), from zeroed memory.
 */

/* arch/x86_64/quick_clock.h */
struct jfrprof_quick_clock {
	u64 cycles, ns; /* one moment on both */
	u64 valid_cycles;
	u64 scale; /* nanoseconds in 2 to the 32nd cycles */
};

/* events/sampler.c */
struct jfrprof_sampler {
	u64 clock_offset; /* the running thread's CPU time less ktime_get() */
	u64 expiry;	  /* of the timer: U64_MAX while idle, 0 while it must not be armed */
	u64 rest_until;
	u64 seed;
	struct hrtimer timer;
};

/* events/stall.c and events/waking.c: records on their way from the scheduler's probes to an irq_work. */
struct jfrprof_ended_stall {
	struct irq_work work;
	struct jfrprof_thread *thread;
	struct jfrprof_stall_record record;
	struct jfrprof_thread *waker;
	struct jfrprof_wakeup_record wakeup;
};

/* What one CPU holds for one session. Only that CPU writes it, with interrupts off. */
struct jfrprof_cpu {
	struct jfrprof_thread *running;	 /* the current task, if it is being recorded */
	struct jfrprof_buffers *buffers; /* NULL while it uses the shared ones; then kept */
	struct jfrprof_session *session;
	struct jfrprof_quick_clock clock;
	struct jfrprof_sampler sampler;
	struct jfrprof_ended_stall stall;

	bool wants_buffers; /* cpus.c clears it */
	u64 longest_event_ns;
	u64 counters[JFRPROF_NR_COUNTERS];
};

/* target.c, under control_mutex. The units below it read these through the accessors at the end. */
struct jfrprof_targets {
	/* While not 0, a thread can be recorded and running but not cpu->running. */
	atomic_t nr_scans;
	enum jfrprof_target_kind kind; /* set once, after the next two */
	struct cgroup *cgroup;
	struct jfrprof_cgroup_path *path; /* below cgroup; NULL if that is the target itself */
	u32 listed_pids[JFRPROF_MAX_LISTED_PIDS];
	u32 nr_listed_pids;
};

/* probes.c, under control_mutex */
struct jfrprof_probes {
	unsigned long registered; /* a bit for each probe */
};

/* cpus.c */
struct jfrprof_hotplug {
	struct hlist_node node;
};

/* cpus.c and core/ring_writer.c: what CPUs use while they have no buffers of their own. */
struct jfrprof_shared {
	struct jfrprof_buffers *buffers; /* fixed at creation */
	raw_spinlock_t walk_lock;	 /* all of them but the ring, for one event */
	raw_spinlock_t ring_lock;	 /* the ring, for one record; giving a CPU its buffers */
	unsigned int nr_rings;		 /* under ring_lock */
};

/* worker.c */
struct jfrprof_worker {
	struct delayed_work refresh_work, reap_work, loss_work, buffers_work;
	struct work_struct rescan_work;
	unsigned long next_loss_notice; /* jiffies */
	wait_queue_head_t reader;
};

/* core/request.h */
struct jfrprof_requests {
	unsigned long pending; /* a bit for each enum jfrprof_request */
	bool closed;
	struct irq_work work;
};

/* events/stall.c and events/stall_choice.c */
struct jfrprof_stalls {
	u64 watched_since;
	struct jfrprof_pacing pacing, short_pacing;
	atomic64_t
		window; /* the current second in the high half, its number of stalls in the low */
};

/* stack/remote_stack.c, under control_mutex. A round is one call for stacks, with its continuations. */
struct jfrprof_blocked {
	u32 round;
	unsigned int naps; /* in this round */
};

/* events/load.c, under control_mutex. A round is one MEASURE call. */
struct jfrprof_loads {
	u32 round;
	u64 measured_at;
};

/* track/thread.c */
struct jfrprof_threads {
	u64 last_id; /* under lock */
	struct llist_head dead;
	struct list_head ending; /* waiting for room for their last records; under reclaim_mutex */
	atomic_t nr_live;
	atomic64_t orphan_periods; /* lost by threads that the reader never heard of */
};

/* track/space.c, under lock */
struct jfrprof_spaces {
	u64 last_id;
	struct list_head stale;
	struct list_head ending;
	struct hlist_head *by_mm; /* fixed at creation; also looked up under RCU */
	DECLARE_HASHTABLE(by_id, JFRPROF_SPACE_HASH_BITS); /* likewise */
};

/* track/late_frees.c, under lock */
struct jfrprof_late_frees {
	struct list_head pages; /* newest first; none is empty */
	unsigned int nr_pages;
};

/* events/faults.c. */
struct jfrprof_faults {
	/* The terms of jfrprof_watched_page() that the interval gives. */
	u64 span_mask, span_factor;
	u64 place_factor; /* makes an address's place in its span a fraction of 2 to the 64th */
	/* A place that differs from the watched page's in one of these bits cannot bring it. */
	u64 far_bits[3];    /* by jfrprof_fault_write_index() */
	u32 reach_bytes[2]; /* the most that a read or a write brings, short of a huge page */
	u32 interval_bits;
};

/* track/snapshot.c, under lock but for the dead and the accounts */
struct jfrprof_snapshots {
	u64 last_serial;
	struct list_head spares;
	unsigned int nr_spares;
	struct llist_head dead;
	/* Bytes of snapshots and files, by a hash of the user whose process brought them. */
	atomic_long_t accounts[1 << JFRPROF_ACCOUNT_BITS];
};

/* track/file.c, under lock */
struct jfrprof_files {
	u32 last_id;
	struct list_head held;
	struct list_head unused; /* oldest first */
	struct list_head spares;
	unsigned int nr_held, nr_unused, nr_spares;
	DECLARE_HASHTABLE(by_inode, JFRPROF_FILE_HASH_BITS);
	DECLARE_HASHTABLE(by_id, JFRPROF_FILE_HASH_BITS);
	/* Fixed at creation. */
	siphash_key_t hash_key;
	struct jfrprof_file *vdso;
};

/* track/runtime.c */
struct jfrprof_runtimes {
	u32 nr_loaded; /* changed under reclaim_mutex */
	u64 salt;      /* of functions' identities; set before the first is loaded */
};

/* track/table.c, under reclaim_mutex */
struct jfrprof_tables {
	struct list_head loaded;
};

/*
 * Owned by the open file, which each mapping of a ring keeps open.
 *
 * Lock order: jfrprof_sessions_mutex or control_mutex, reclaim_mutex, a target's mmap lock (only
 * ever tried) or task_lock(), lock, shared.ring_lock. shared.walk_lock comes before the mmap lock.
 */
struct jfrprof_session {
	struct jfrprof_cpu __percpu *cpus;
	/* Written under control_mutex and lock; the hot paths use READ_ONCE() on single fields. */
	struct jfrprof_config config;
	bool stopped; /* set under control_mutex */

	/* Fixed at creation. */
	u32 id;
	u32 max_depth;
	u32 stack_copy_bytes;
	u32 ring_bytes;
	u32 nr_buckets; /* of threads_by_task, and of spaces.by_mm */
	unsigned long last_bucket;
	bool sends_stack_changes;
	struct pid_namespace *pid_ns;

	/* Starts in the cache line of the fields above, which the hot paths read too. */
	struct jfrprof_targets targets;
	struct jfrprof_faults faults;
	struct jfrprof_runtimes runtimes;

	/* For listings; fixed at creation. */
	kuid_t owner_uid;
	pid_t owner_pid;
	u64 created_ns;
	char name[JFRPROF_SESSION_NAME_SIZE];

	struct mutex
		control_mutex; /* serialises configure, attach, stop, report-blocked, measure */
	struct jfrprof_probes probes;
	struct jfrprof_blocked blocked;
	struct jfrprof_loads loads;

	/* While held, no thread, space, snapshot, file or table is freed. */
	struct mutex reclaim_mutex;
	struct jfrprof_tables tables;

	/* Guards changes to the hash tables and lists. The scheduler's probe never takes it. */
	raw_spinlock_t lock ____cacheline_aligned;
	struct jfrprof_snapshots snapshots;
	struct jfrprof_stalls stalls;
	struct jfrprof_late_frees late_frees;

	struct jfrprof_requests requests ____cacheline_aligned;
	struct jfrprof_worker worker;

	struct jfrprof_memory memory;
	struct list_head link; /* in jfrprof_sessions */
	struct jfrprof_hotplug hotplug;
	struct jfrprof_shared shared;

	struct jfrprof_threads threads;
	struct jfrprof_spaces spaces;
	struct jfrprof_files files;

	/* track/thread.c. Looked up under RCU at every switch, so reached without a pointer. */
	struct hlist_head threads_by_task[] ____cacheline_aligned;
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
	return smp_load_acquire(&session->targets.kind);
}

static inline bool jfrprof_scan_in_progress(const struct jfrprof_session *session)
{
	return atomic_read(&session->targets.nr_scans);
}

/* Context: RCU, or interrupts off. */
static inline bool jfrprof_in_target_cgroup(const struct jfrprof_session *session,
					    struct task_struct *task)
{
	const struct jfrprof_targets *targets = &session->targets;

	return task_under_cgroup_hierarchy(task, targets->cgroup) &&
	       (!targets->path || jfrprof_cgroup_path_holds(targets->path, targets->cgroup, task));
}

/* The thread table learns late of a move out of the cgroup. Context: interrupts off. */
static inline bool jfrprof_target_still_covers_current(const struct jfrprof_session *session)
{
	return likely(!session->targets.cgroup) || jfrprof_in_target_cgroup(session, current);
}

#endif

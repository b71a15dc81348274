/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The recorded threads and processes, kept up to date from the kernel's records and from /proc. */
#ifndef JFRPROF_SOURCE_PERF_TASKS_H
#define JFRPROF_SOURCE_PERF_TASKS_H

#include "source/perf/buffers.h"
#include "source/perf/exit_status.h"
#include "source/perf/oom_kills.h"
#include "source/perf/proc.h"
#include "source/perf/regions.h"

/* CPU time as of the last report of a load. */
struct reported_time {
	uint64_t user_ns, system_ns;
	bool is_known;
};

/* A thread's time off the CPU. It belongs to waits.c. */
struct absence {
	uint64_t left_ns; /* 0 while the thread runs, or may */
	bool is_watched;
	bool began_earlier;
	bool was_preempted;
	bool has_registers;
	struct jfrprof_registers registers;
	bool is_unread;
	LIST_ENTRY(perf_thread) unread_link;
	struct sleeper *sleeper;
	/* It is written if it lasts @due_ns, and stands for itself alone if it lasts @sure_ns. */
	uint64_t due_ns, sure_ns;

	/* Of the earlier ones. */
	unsigned int nr_stalls; /* counts only the first few */
	uint64_t usual_ns, last_stall_ended_ns;
	struct jfrprof_wait_totals_record totals;
	uint64_t unwritten_ns; /* what the totals have gained since their last record */
	/* Places within the total of the sampled stalls, which is cut into periods. */
	uint64_t period_start_ns, period_end_ns, sample_point_ns;
};

struct perf_thread {
	uint64_t id;
	pid_t tid;
	struct perf_process *process;
	LIST_ENTRY(perf_thread) sibling_link;
	char name[JFRPROF_COMM_SIZE];
	bool was_announced;
	bool is_announced; /* as it is now */
	uint64_t born_ns;  /* 0 if it was there before */
	uint64_t ended_ns; /* 0 while it lives */
	bool ended_process;
	TAILQ_ENTRY(perf_thread) ended_link;

	uint32_t
		family; /* whose samples count, where it has inherited events and got its own too */
	uint64_t until_sample_ns, after_sample_ns;
	bool has_run; /* since its load was last measured */
	struct reported_time reported;
	bool was_listed; /* in its cgroup, since tasks_end_unlisted() */
	struct absence absence;
};

struct perf_process {
	pid_t pid;
	uint64_t space_id; /* 0 for a kernel thread */
	bool space_was_named;
	bool began_empty; /* its space, by an exec that was seen */
	bool is_loading;  /* between exec and the program's first instruction, as far as is known */
	char name[JFRPROF_COMM_SIZE];
	uint32_t parent_pid;
	bool parent_is_outside; /* of the cgroup, when it ended */
	uint64_t start_ns;
	struct task_identity identity;
	bool identity_is_checked;
	struct regions regions;
	uint64_t regions_tried_ns;
	LIST_HEAD(sibling_list, perf_thread) threads;
	size_t nr_live_threads;
	int pidfd;
	uint32_t fatal_signal;
	struct reported_time reported;
	uint64_t resident_bytes;
};

struct tasks {
	struct record_output output;
	struct errands errands;
	struct mapped_files files;
	struct exit_statuses exit_statuses;
	struct oom_kills oom_kills;
	struct map threads;   /* by tid */
	struct map processes; /* by pid */
	TAILQ_HEAD(thread_queue, perf_thread)
	ended; /* oldest first; a CPU's clock still samples their last steps */
	uint64_t last_id;
	int64_t namespace_lead_ns; /* of our CLOCK_MONOTONIC over the records' clock */
	uint64_t boot_lead_ns;	   /* of CLOCK_BOOTTIME over the records' clock */

	void (*before_burial)(void *context, struct perf_thread *thread);
	void *context;

	bool follows_children;
	bool reports_exits;
	bool is_cgroup;
	size_t nr_live_threads;
	uint64_t nr_ended_threads;
	uint64_t nr_missed_threads; /* for lack of memory */
	uint64_t nr_taken_away;	    /* processes that the kernel stopped reporting */
};

void tasks_init(struct tasks *tasks);
/* Returns false if a thread is stuck that still uses @tasks. */
bool tasks_free(struct tasks *tasks);

/* The thread, from /proc if it is not known yet; NULL if it is gone. Needs no drain. */
struct perf_thread *tasks_adopt(struct tasks *tasks, pid_t pid, pid_t tid);

/* The rest are for use during a drain. */

/* The thread that a record is about, or NULL if it is not recorded. */
struct perf_thread *tasks_find(struct tasks *tasks, pid_t pid, pid_t tid);

/* Whether samples of @family count for @thread: of several, only the latest does. */
static inline bool tasks_accept_family(struct perf_thread *thread, uint32_t family)
{
	if (family > thread->family)
		thread->family = family;
	return family == thread->family;
}

/* Takes a FORK, COMM, MMAP2 or EXIT record. */
void tasks_take_change(struct tasks *tasks, const struct perf_event_header *record);

/* Changes were lost, so every process's mappings are read again when they are next needed. */
void tasks_distrust(struct tasks *tasks);

/* Writes what has to come before an event of @thread, or before one with a user stack at @ip. */
void tasks_announce(struct tasks *tasks, struct perf_thread *thread);
bool tasks_announce_mappings(struct tasks *tasks, struct perf_thread *thread, uint64_t ip);

/* Reports and forgets those that ended before @time_ns. */
void tasks_bury(struct tasks *tasks, uint64_t time_ns);

/* Ends the threads whose EXIT record never came. */
void tasks_sweep(struct tasks *tasks);

/* Ends those that have been neither adopted nor born since the last call: they have moved out. */
void tasks_end_unlisted(struct tasks *tasks);

#endif

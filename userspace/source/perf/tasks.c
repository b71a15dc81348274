// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/tasks.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/macros.h"
#include "source/records.h"

#define PROC_PATIENCE_NS (500 * NSEC_PER_MSEC)
#define REGIONS_RETRY_NS (100 * NSEC_PER_MSEC)

/* The kernel's records, as perf_event_open(2) lists them. */
struct fork_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	char name[];
};

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, bytes, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

void tasks_init(struct tasks *tasks)
{
	*tasks = (struct tasks){ .threads = MAP_INIT(MEM_THREADS),
				 .oom_kills.fd = -1,
				 .processes = MAP_INIT(MEM_THREADS) };
	TAILQ_INIT(&tasks->ended);
	errands_init(&tasks->errands, PROC_PATIENCE_NS);
	mapped_files_init(&tasks->files, &tasks->output, &tasks->errands);
	exit_statuses_init(&tasks->exit_statuses);
}

static void free_process(struct tasks *tasks, struct perf_process *process)
{
	regions_clear(&process->regions, &tasks->files);
	exit_status_unwatch(&tasks->exit_statuses, process->pidfd);
	mem_free(MEM_THREADS, process);
}

bool tasks_free(struct tasks *tasks)
{
	map_for_each(slot, &tasks->threads) mem_free(MEM_THREADS, slot->pointer);
	map_for_each(slot, &tasks->processes) free_process(tasks, slot->pointer);
	map_free(&tasks->threads);
	map_free(&tasks->processes);
	exit_statuses_free(&tasks->exit_statuses);
	oom_kills_close(&tasks->oom_kills);
	return (int)mapped_files_free(&tasks->files) & (int)errands_free(&tasks->errands);
}

static void set_name(char name[JFRPROF_COMM_SIZE], const char *text)
{
	memset(name, 0, JFRPROF_COMM_SIZE);
	memcpy(name, text, strnlen(text, JFRPROF_COMM_SIZE - 1));
}

static struct perf_process *add_process(struct tasks *tasks, pid_t pid)
{
	struct perf_process *process = mem_calloc(MEM_THREADS, 1, sizeof(*process));

	if (!process || map_put(&tasks->processes, pid, process)) {
		mem_free(MEM_THREADS, process);
		tasks->nr_missed_threads++;
		return NULL;
	}
	process->pid = process->identity.inner_pid = pid;
	process->space_id = ++tasks->last_id;
	process->pidfd = tasks->reports_exits ? exit_status_watch(&tasks->exit_statuses, pid) : -1;
	return process;
}

static void end_space(struct tasks *tasks, struct perf_process *process, uint32_t flags)
{
	struct jfrprof_space_end_record record = { .space_id = process->space_id, .flags = flags };

	if (process->space_was_named && process->space_id)
		output_plain(&tasks->output, SPACE_END, &record);
	process->space_was_named = false;
}

static void forget_if_empty(struct tasks *tasks, struct perf_process *process)
{
	if (!LIST_EMPTY(&process->threads))
		return;
	end_space(tasks, process, 0);
	map_remove(&tasks->processes, process->pid);
	free_process(tasks, process);
}

static struct perf_thread *add_thread(struct tasks *tasks, struct perf_process *process, pid_t tid,
				      const char *name)
{
	struct perf_thread *thread = mem_calloc(MEM_THREADS, 1, sizeof(*thread));

	if (!thread || map_put(&tasks->threads, tid, thread)) {
		mem_free(MEM_THREADS, thread);
		tasks->nr_missed_threads++;
		forget_if_empty(tasks, process);
		return NULL;
	}
	thread->id = ++tasks->last_id;
	thread->tid = tid;
	thread->was_listed = true;
	thread->process = process;
	set_name(thread->name, name);
	LIST_INSERT_HEAD(&process->threads, thread, sibling_link);
	process->nr_live_threads++;
	tasks->nr_live_threads++;
	return thread;
}

static void check_identity(struct tasks *tasks, struct perf_process *process)
{
	if (!process->identity_is_checked)
		proc_identity(&tasks->errands, process->pid, &process->identity);
	process->identity_is_checked = true;
}

static struct perf_process *adopt_process(struct tasks *tasks, pid_t pid, pid_t tid)
{
	struct perf_process *process;
	struct task_stat stat;

	if (!proc_stat(&tasks->errands, pid, pid, &stat) || !(process = add_process(tasks, pid)))
		return NULL;
	set_name(process->name, stat.name);
	process->parent_pid = stat.parent_pid;
	process->start_ns = stat.start_boot_ns - MIN(stat.start_boot_ns, tasks->boot_lead_ns);
	if (stat.is_kernel_thread) {
		process->space_id = 0;
		return process;
	}
	check_identity(tasks, process);
	regions_read(&process->regions, &tasks->files, &tasks->errands, pid, tid);
	return process;
}

struct perf_thread *tasks_adopt(struct tasks *tasks, pid_t pid, pid_t tid)
{
	struct perf_thread *thread = map_get(&tasks->threads, tid);
	struct perf_process *process = map_get(&tasks->processes, pid);
	struct task_stat stat;

	if (thread) {
		thread->was_listed = true;
		return thread;
	}
	if (!proc_stat(&tasks->errands, pid, tid, &stat) || stat.is_exiting)
		return NULL;
	process = process ?: adopt_process(tasks, pid, tid);
	return process ? add_thread(tasks, process, tid, stat.name) : NULL;
}

void tasks_announce(struct tasks *tasks, struct perf_thread *thread)
{
	struct perf_process *process = thread->process;
	struct jfrprof_thread_record record;

	if (thread->is_announced)
		return;
	record = (struct jfrprof_thread_record){
		.thread_id = thread->id,
		.space_id = process->space_id,
		.pid = process->pid,
		.tid = thread->tid,
		.inner_pid = process->identity.inner_pid,
		.flags = process->space_id ? 0 : JFRPROF_THREAD_KERNEL,
		.process_start_ns = process->start_ns,
		.parent_pid = process->parent_pid,
		.pid_namespace = process->identity.pid_namespace,
		.process_start_boot_ns = process->start_ns + tasks->boot_lead_ns,
		.uid = process->identity.uid,
		.gid = process->identity.gid,
	};
	set_name(record.name, thread->name);
	set_name(record.process_name, process->name);
	output_plain(&tasks->output, THREAD, &record);
	thread->is_announced = thread->was_announced = process->space_was_named = true;
}

static void announce_again(struct perf_process *process)
{
	for (struct perf_thread *thread = LIST_FIRST(&process->threads); thread;
	     thread = LIST_NEXT(thread, sibling_link))
		thread->is_announced = false;
}

bool tasks_announce_mappings(struct tasks *tasks, struct perf_thread *thread, uint64_t ip)
{
	struct perf_process *process = thread->process;

	if (!process->identity_is_checked) {
		check_identity(tasks, process);
		announce_again(process);
	}
	/* Nothing reports the code that mremap() has moved. */
	if ((!process->regions.is_complete || (ip && !regions_find(&process->regions, ip))) &&
	    tasks->output.time_ns > process->regions_tried_ns + REGIONS_RETRY_NS) {
		process->regions_tried_ns = tasks->output.time_ns;
		regions_read(&process->regions, &tasks->files, &tasks->errands, process->pid,
			     thread->tid);
	}
	tasks_announce(tasks, thread);
	return process->regions.is_complete &&
	       regions_announce(&process->regions, &tasks->files, process->space_id, process->pid);
}

static void report_exit(struct tasks *tasks, struct perf_thread *thread)
{
	struct jfrprof_process_exit_record record = { .thread_id = thread->id };
	const struct perf_process *process = thread->process;
	enum exit_answer answer = exit_status_find(&tasks->exit_statuses, &tasks->errands,
						   process->pid, process->pidfd, &record.status);

	if (answer == EXIT_NOT_ENDED) {
		tasks->nr_taken_away += !tasks->is_cgroup; /* where it has just moved out */
		return;
	}
	if ((answer == EXIT_UNKNOWN || record.status == SIGKILL) &&
	    oom_kills_include(&tasks->oom_kills, process->pid)) {
		record.status = SIGKILL;
		record.flags = JFRPROF_EXIT_OOM_KILLED;
	} else if (answer == EXIT_UNKNOWN) {
		record.status = process->fatal_signal;
		record.flags = process->fatal_signal ? 0 : EXIT_STATUS_IS_UNKNOWN;
	}
	if (process->parent_is_outside)
		record.flags |= JFRPROF_EXIT_PARENT_OUTSIDE;
	tasks_announce(tasks, thread);
	output_plain(&tasks->output, PROCESS_EXIT, &record);
}

static void end_process(struct tasks *tasks, struct perf_process *process)
{
	const struct perf_process *parent = map_get(&tasks->processes, process->parent_pid);

	process->parent_is_outside = tasks->is_cgroup && !(parent && parent->nr_live_threads);
	/* At once, so that none of its files stays held. */
	regions_clear(&process->regions, &tasks->files);
}

static void end_thread(struct tasks *tasks, struct perf_thread *thread)
{
	if (thread->ended_ns)
		return;
	thread->ended_ns = tasks->output.time_ns;
	thread->ended_process = !--thread->process->nr_live_threads;
	if (thread->ended_process)
		end_process(tasks, thread->process);
	TAILQ_INSERT_TAIL(&tasks->ended, thread, ended_link);
	tasks->nr_live_threads--;
	tasks->nr_ended_threads++;
}

static void bury(struct tasks *tasks, struct perf_thread *thread)
{
	struct jfrprof_thread_end_record record = { .thread_id = thread->id };
	struct perf_process *process = thread->process;
	uint64_t now_ns = tasks->output.time_ns;

	end_thread(tasks, thread);
	tasks->output.time_ns = thread->ended_ns;
	tasks->before_burial(tasks->context, thread);
	if (thread->ended_process && !process->nr_live_threads && process->space_id &&
	    tasks->reports_exits)
		report_exit(tasks, thread);
	tasks->output.time_ns = now_ns;
	if (thread->was_announced)
		output_plain(&tasks->output, THREAD_END, &record);
	TAILQ_REMOVE(&tasks->ended, thread, ended_link);
	LIST_REMOVE(thread, sibling_link);
	map_remove(&tasks->threads, thread->tid);
	mem_free(MEM_THREADS, thread);
	forget_if_empty(tasks, process);
}

void tasks_bury(struct tasks *tasks, uint64_t time_ns)
{
	while (!TAILQ_EMPTY(&tasks->ended) && TAILQ_FIRST(&tasks->ended)->ended_ns < time_ns)
		bury(tasks, TAILQ_FIRST(&tasks->ended));
}

struct perf_thread *tasks_find(struct tasks *tasks, pid_t pid, pid_t tid)
{
	struct perf_thread *thread = map_get(&tasks->threads, tid);

	if (likely(thread && thread->process->pid == pid))
		return thread;
	/* The idle task and those of other namespaces have 0, and a task that is nearly gone -1. */
	if (pid <= 0 || tid <= 0)
		return NULL;
	if (thread)
		bury(tasks, thread);
	if (!tasks->follows_children && !map_get(&tasks->processes, pid))
		return NULL;
	return tasks_adopt(tasks, pid, tid);
}

static struct perf_process *fork_process(struct tasks *tasks, const struct perf_thread *parent,
					 pid_t pid)
{
	struct perf_process *process;

	while ((process = map_get(&tasks->processes, pid)))
		bury(tasks, LIST_FIRST(&process->threads));
	process = add_process(tasks, pid);
	if (!process)
		return NULL;
	set_name(process->name, parent->name);
	process->parent_pid = parent->process->pid;
	process->start_ns = tasks->output.time_ns;
	process->reported.is_known = true;
	process->identity = parent->process->identity;
	/* In a container, 0 says that the number is not known. */
	process->identity.inner_pid =
		(pid_t)parent->process->identity.inner_pid == parent->process->pid ? pid : 0;
	if (!parent->process->space_id)
		process->space_id = 0;
	regions_copy(&process->regions, &parent->process->regions);
	return process;
}

static void take_fork(struct tasks *tasks, const struct fork_record *record)
{
	struct perf_thread *parent, *thread = map_get(&tasks->threads, record->tid);
	bool is_process = record->pid != record->parent_pid;
	struct perf_process *process;

	/* It was found in /proc first, or two events have reported it. */
	if (thread && !thread->ended_ns && thread->process->pid == (pid_t)record->pid)
		return;
	if (thread)
		bury(tasks, thread);
	parent = tasks_find(tasks, record->parent_pid, record->parent_tid);
	if (!parent || !record->tid || (is_process && !tasks->follows_children))
		return;
	process = is_process ? fork_process(tasks, parent, record->pid) : parent->process;
	thread = process ? add_thread(tasks, process, record->tid, parent->name) : NULL;
	if (thread) {
		thread->born_ns = tasks->output.time_ns;
		thread->reported.is_known = true;
	}
}

/* The thread that calls exec takes the leader's number, once all the others have ended. */
static struct perf_thread *survivor_of_exec(struct tasks *tasks, pid_t pid)
{
	struct perf_process *process = map_get(&tasks->processes, pid);
	struct perf_thread *leader = map_get(&tasks->threads, pid), *thread, *next;

	if (!process || !process->nr_live_threads || (leader && !leader->ended_ns))
		return tasks_find(tasks, pid, pid);
	if (leader)
		bury(tasks, leader);
	leader = add_thread(tasks, process, pid, process->name);
	for (thread = leader ? LIST_FIRST(&process->threads) : NULL; thread; thread = next) {
		next = LIST_NEXT(thread, sibling_link);
		if (thread != leader)
			bury(tasks, thread);
	}
	return leader;
}

static void take_comm(struct tasks *tasks, const struct comm_record *record)
{
	bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	struct perf_thread *thread = is_exec ? survivor_of_exec(tasks, record->pid) :
					       tasks_find(tasks, record->pid, record->tid);
	struct perf_process *process;

	if (!thread)
		return;
	process = thread->process;
	set_name(thread->name, record->name);
	thread->is_announced = false;
	if (thread->tid == process->pid) {
		set_name(process->name, record->name);
		announce_again(process);
	}
	if (!is_exec)
		return;
	end_space(tasks, process, JFRPROF_SPACE_ENDED_BY_EXEC);
	regions_clear(&process->regions, &tasks->files);
	process->space_id = ++tasks->last_id;
	process->identity_is_checked = false;
	process->is_loading = process->began_empty = true;
}

static void take_mmap(struct tasks *tasks, const struct mmap2_record *record)
{
	struct perf_thread *thread = tasks_find(tasks, record->pid, record->tid);
	struct seen_mapping mapping = {
		.pid = record->pid,
		.start = record->start,
		.end = record->start + record->bytes,
		.offset = record->offset,
		.device = makedev(record->major, record->minor),
		.inode = record->inode,
		.path = record->path,
		.is_new = true,
	};

	if (thread)
		regions_add(&thread->process->regions, &tasks->files, &mapping);
}

void tasks_take_change(struct tasks *tasks, const struct perf_event_header *record)
{
	const struct fork_record *task = (const void *)record;
	struct perf_thread *thread;

	if (record->type == PERF_RECORD_FORK)
		take_fork(tasks, task);
	else if (record->type == PERF_RECORD_COMM)
		take_comm(tasks, (const void *)record);
	else if (record->type == PERF_RECORD_MMAP2)
		take_mmap(tasks, (const void *)record);
	else if (record->type == PERF_RECORD_EXIT && (thread = map_get(&tasks->threads, task->tid)))
		end_thread(tasks, thread);
}

void tasks_distrust(struct tasks *tasks)
{
	map_for_each(slot, &tasks->processes)((struct perf_process *)slot->pointer)
		->regions.is_complete = false;
}

void tasks_sweep(struct tasks *tasks)
{
	map_for_each(slot, &tasks->threads)
	{
		struct perf_thread *thread = slot->pointer;

		if (syscall(SYS_tgkill, thread->process->pid, thread->tid, 0) && errno == ESRCH)
			end_thread(tasks, thread);
	}
}

void tasks_end_unlisted(struct tasks *tasks)
{
	map_for_each(slot, &tasks->threads)
	{
		struct perf_thread *thread = slot->pointer;

		if (!thread->was_listed)
			end_thread(tasks, thread);
		thread->was_listed = false;
	}
}

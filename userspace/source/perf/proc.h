/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What /proc says of a task. */
#ifndef JFRPROF_SOURCE_PERF_PROC_H
#define JFRPROF_SOURCE_PERF_PROC_H

#include "source/perf/errand.h"
#include "uapi/jfrprof_ring.h"

struct task_stat {
	char name[JFRPROF_COMM_SIZE];
	char state;
	bool is_exiting;
	bool is_kernel_thread;
	uint32_t parent_pid;
	uint64_t user_ns, system_ns;
	uint64_t start_boot_ns;
	uint64_t resident_bytes;
	uint32_t exit_status;
};

struct task_identity {
	uint32_t inner_pid;
	uint32_t pid_namespace;
	uint32_t uid, gid;
};

typedef ARRAY(pid_t) pid_list;

/* Appends a file and a NUL to @text, in the calling thread. Returns false if it gave nothing. */
bool proc_read_now(const char *path, struct buffer *text);

/* A file's text, valid until the next errand, or NULL. */
char *proc_read(struct errands *errands, uint64_t obstacle, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Of one thread, or with @tid 0 of the whole process. The first is for use within an errand. */
bool proc_stat_now(pid_t pid, pid_t tid, struct task_stat *stat);
bool proc_stat(struct errands *errands, pid_t pid, pid_t tid, struct task_stat *stat);

/* Leaves alone what cannot be read. */
void proc_identity(struct errands *errands, pid_t pid, struct task_identity *identity);

/* The process of the thread @id; @id itself if that cannot be read. */
pid_t proc_process_of(struct errands *errands, pid_t id);

/* Replaces @list with the threads of @pid, or for 0 with all processes. MEM_RECORDER. */
int proc_list(pid_t pid, pid_list *list);

bool kernel_is_at_least(const char *release);

/* Whether our pids are those that the kernel's log and the process connector use. */
bool proc_has_initial_pids(void);

/* The number in a file such as a sysctl's, or @otherwise. */
long proc_number(const char *path, long otherwise);

#endif

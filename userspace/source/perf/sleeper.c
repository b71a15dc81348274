// SPDX-License-Identifier: GPL-2.0-or-later
#include "source/perf/sleeper.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/macros.h"
#include "source/perf/proc.h"
#include "source/x86_64/perf_registers.h"

#define STACK_BYTES 65536
#define PIECE_BYTES 4096
#define NO_CALL (-1)
/* What the word of a plain mutex holds while it has waiters: in glibc and Rust, and in musl. */
#define CONTENDED 2
#define MUSL_CONTENDED 0x80000010
#define GLIBC_MUTEX_KIND_BITS 0x3ff

struct sleeper_request {
	pid_t pid, tid;
	struct jfrprof_registers registers;
};

struct system_call {
	long number;
	uint64_t arguments[6];
	uint64_t sp, ip;
};

/* The start of a pthread_mutex_t. */
struct glibc_mutex {
	uint32_t word, depth, owner, nr_users, kind;
};

/* "NUMBER ARGUMENT... SP IP", "-1 SP IP" outside a call, or "running". */
static bool read_call(const struct sleeper_request *request, struct system_call *call)
{
	struct buffer text = BUFFER_INIT(MEM_RECORDER);
	char path[64], *rest;

	*call = (struct system_call){ .number = NO_CALL };
	snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", request->pid, request->tid);
	if (proc_read_now(path, &text) && text.data[0] != 'r') {
		call->number = strtol((char *)text.data, &rest, 10);
		for (size_t i = 0; call->number >= 0 && i < ARRAY_SIZE(call->arguments); i++)
			call->arguments[i] = strtoull(rest, &rest, 16);
		call->sp = strtoull(rest, &rest, 16);
		call->ip = strtoull(rest, &rest, 16);
	}
	buffer_free(&text);
	return call->ip;
}

static bool is_stream(const struct sleeper_request *request, unsigned int fd)
{
	char path[64], link[16] = "";

	snprintf(path, sizeof(path), "/proc/%d/task/%d/fd/%u", request->pid, request->tid, fd);
	return readlink(path, link, sizeof(link) - 1) > 0 &&
	       (!strncmp(link, "socket:", strlen("socket:")) ||
		!strncmp(link, "pipe:", strlen("pipe:")));
}

static bool is_thread_of(pid_t pid, uint32_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%u", pid, tid);
	return !access(path, F_OK);
}

static enum jfrprof_wait_kind futex_kind(const struct sleeper_request *request,
					 const struct system_call *call)
{
	uint32_t operation = call->arguments[1] & FUTEX_CMD_MASK, expected = call->arguments[2];

	if (operation == FUTEX_LOCK_PI)
		return JFRPROF_WAIT_LOCK;
	if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
		return JFRPROF_WAIT_CONDITION;
	if (expected == CONTENDED || expected == MUSL_CONTENDED)
		return JFRPROF_WAIT_LOCK;
	/* A join waits on the other thread's id, and the kernel wakes it as a shared futex. */
	if (!(call->arguments[1] & FUTEX_PRIVATE_FLAG) && is_thread_of(request->pid, expected))
		return JFRPROF_WAIT_CHILD;
	return JFRPROF_WAIT_CONDITION;
}

static enum jfrprof_wait_kind sleep_kind(const struct sleeper_request *request,
					 const struct system_call *call)
{
	switch (call->number) {
	case SYS_futex:
		return futex_kind(request, call);
	case SYS_semop:
	case SYS_semtimedop:
		return JFRPROF_WAIT_CONDITION;
	case SYS_flock:
		return JFRPROF_WAIT_LOCK;
	case SYS_fcntl:
		return (int)call->arguments[1] == F_SETLKW ||
				       (int)call->arguments[1] == F_OFD_SETLKW ?
			       JFRPROF_WAIT_LOCK :
			       JFRPROF_WAIT_OTHER;
	case SYS_read:
	case SYS_readv:
	case SYS_write:
	case SYS_writev:
		return is_stream(request, call->arguments[0]) ? JFRPROF_WAIT_SOCKET :
								JFRPROF_WAIT_OTHER;
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_sendfile:
	case SYS_splice:
		return JFRPROF_WAIT_SOCKET;
	/* With no descriptor to watch, these are a common way to sleep. */
	case SYS_poll:
	case SYS_ppoll:
		return (uint32_t)call->arguments[1] ? JFRPROF_WAIT_POLL : JFRPROF_WAIT_SLEEP;
	case SYS_select:
	case SYS_pselect6:
		return (uint32_t)call->arguments[0] ? JFRPROF_WAIT_POLL : JFRPROF_WAIT_SLEEP;
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
	case SYS_io_getevents:
	case SYS_io_pgetevents:
	case SYS_io_uring_enter:
		return JFRPROF_WAIT_POLL;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_pause:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
		return JFRPROF_WAIT_SLEEP;
	case SYS_wait4:
	case SYS_waitid:
		return JFRPROF_WAIT_CHILD;
	default:
		return JFRPROF_WAIT_OTHER;
	}
}

/* /proc does not show iowait, so the call has to tell. */
static enum jfrprof_wait_kind uninterruptible_kind(const struct sleeper_request *request,
						   const struct system_call *call)
{
	switch (call->number) {
	case SYS_vfork:
		return JFRPROF_WAIT_CHILD;
	case SYS_clone:
		return call->arguments[0] & CLONE_VFORK ? JFRPROF_WAIT_CHILD : JFRPROF_WAIT_KERNEL;
	case SYS_read:
	case SYS_readv:
	case SYS_write:
	case SYS_writev:
		return is_stream(request, call->arguments[0]) ? JFRPROF_WAIT_KERNEL :
								JFRPROF_WAIT_IO;
	case SYS_pread64:
	case SYS_pwrite64:
	case SYS_preadv:
	case SYS_pwritev:
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_sync:
	case SYS_syncfs:
	case SYS_sync_file_range:
	case SYS_msync:
	case SYS_openat:
	case SYS_newfstatat:
	case SYS_statx:
	case SYS_getdents64:
	case SYS_ftruncate:
	case SYS_fallocate:
		return JFRPROF_WAIT_IO;
	default:
		return JFRPROF_WAIT_KERNEL;
	}
}

static bool read_mutex(pid_t tid, uint64_t address, struct glibc_mutex *mutex)
{
	struct iovec into = { mutex, sizeof(*mutex) };
	struct iovec from = { (void *)(uintptr_t)address, sizeof(*mutex) };

	return process_vm_readv(tid, &into, 1, &from, 1, 0) == sizeof(*mutex);
}

/* The mutex may change hands during a read, so two must agree. */
static pid_t owner_of(pid_t tid, uint64_t address)
{
	struct glibc_mutex first, second;

	if (!read_mutex(tid, address, &first) || !read_mutex(tid, address, &second) ||
	    memcmp(&first, &second, sizeof(first)))
		return 0;
	return first.word == CONTENDED && first.nr_users && !(first.kind & ~GLIBC_MUTEX_KIND_BITS) ?
		       first.owner :
		       0;
}

static void classify(const struct sleeper_request *request, const struct system_call *call,
		     char state, struct sleeper *sleeper)
{
	if (state == 'T' || state == 't') {
		sleeper->state = JFRPROF_STALL_STOPPED;
		sleeper->kind = JFRPROF_WAIT_STOPPED;
	} else if (state == 'D' && call->ip) {
		sleeper->state = JFRPROF_STALL_UNINTERRUPTIBLE;
		sleeper->kind = uninterruptible_kind(request, call);
	} else if (call->ip) {
		sleeper->kind = sleep_kind(request, call);
		sleeper->lock_address = call->number == SYS_futex ? call->arguments[0] : 0;
	}
	if (sleeper->lock_address && sleeper->kind == JFRPROF_WAIT_LOCK)
		sleeper->lock_owner = owner_of(request->tid, sleeper->lock_address);
}

/* A page at a time, since a read takes each piece whole or not at all. */
static void read_stack(pid_t tid, struct sleeper *sleeper)
{
	uint64_t at = sleeper->registers.gpr[JFRPROF_REG_SP];
	struct iovec into = { sleeper->stack, 0 }, pieces[STACK_BYTES / PIECE_BYTES];
	ssize_t got;

	for (size_t i = 0; i < ARRAY_SIZE(pieces); at += pieces[i++].iov_len) {
		pieces[i] = (struct iovec){ (void *)(uintptr_t)at, PIECE_BYTES - at % PIECE_BYTES };
		into.iov_len += pieces[i].iov_len;
	}
	got = process_vm_readv(tid, &into, 1, pieces, ARRAY_SIZE(pieces), 0);
	sleeper->stack_bytes = MAX(got, 0);
	sleeper->stack_is_capped = sleeper->stack_bytes == into.iov_len;
}

static void examine(const struct buffer *asked, struct buffer *answer)
{
	const struct sleeper_request *request = (const void *)asked->data;
	struct sleeper *sleeper = (void *)buffer_reserve(answer, sizeof(*sleeper) + STACK_BYTES);
	struct system_call call;
	struct task_stat stat;

	if (!sleeper || !proc_stat_now(request->pid, request->tid, &stat) || stat.is_exiting)
		return;
	*sleeper = (struct sleeper){ .is_asleep = stat.state != 'R',
				     .state = JFRPROF_STALL_SLEEPING,
				     .registers = request->registers };
	if (read_call(request, &call) && !sleeper->registers.ip)
		sleeper->registers = registers_from_call(call.number >= 0 ? call.arguments : NULL,
							 call.sp, call.ip);
	classify(request, &call, stat.state, sleeper);
	if (sleeper->registers.ip)
		read_stack(request->tid, sleeper);
	answer->size = sizeof(*sleeper) + sleeper->stack_bytes;
}

struct sleeper *sleeper_read(struct errands *errands, pid_t pid, pid_t tid,
			     const struct jfrprof_registers *registers)
{
	struct buffer *asked = errand_begin(errands, OBSTACLE_MMAP_LOCK(pid)), *answer;
	struct sleeper_request request = { .pid = pid, .tid = tid };
	struct sleeper *sleeper;

	if (!asked)
		return NULL;
	if (registers)
		request.registers = *registers;
	buffer_append(asked, &request, sizeof(request));
	answer = errand_finish(errands, examine);
	sleeper = answer && answer->size ? mem_alloc(MEM_THREADS, answer->size) : NULL;
	return sleeper ? memcpy(sleeper, answer->data, answer->size) : NULL;
}

// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/fdtable.h>
#include <linux/futex.h>
#include <linux/pid_namespace.h>
#include <linux/unistd.h>

#include "arch/x86_64/machine.h"
#include "core/compat.h"
#include "events/wait_kind.h"
#include "track/runtime.h"
#include "track/thread.h"
#include "track/user_memory.h"

/* What the word of a plain mutex holds while it has waiters: in glibc and Rust, and in musl. */
#define CONTENDED 2
#define MUSL_CONTENDED (FUTEX_WAITERS | EBUSY)
#define GLIBC_MUTEX_KIND_BITS 0x3ff

/* The start of a pthread_mutex_t. */
struct glibc_mutex {
	u32 word, depth, owner, nr_users, kind;
};

/* Context: RCU. Only the table that the caller has pinned and the file's own mode are read. */
static bool is_stream(struct files_struct *files, unsigned int fd)
{
	const struct file *file = files ? files_lookup_fd_raw(files, fd) : NULL;

	return file && (READ_ONCE(file->f_mode) & FMODE_STREAM);
}

static struct task_struct *thread_of(struct task_struct *task, pid_t inner_tid)
{
	struct pid_namespace *pid_ns = task_active_pid_ns(task);
	struct task_struct *found =
		pid_ns ? pid_task(find_pid_ns(inner_tid, pid_ns), PIDTYPE_PID) : NULL;

	return found && same_thread_group(found, task) ? found : NULL;
}

static enum jfrprof_wait_kind futex_kind(struct task_struct *task,
					 const struct jfrprof_system_call *call)
{
	const u32 operation = call->arguments[1] & FUTEX_CMD_MASK, expected = call->arguments[2];
	const struct task_struct *joined;

	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
		return JFRPROF_WAIT_LOCK;
	if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
		return JFRPROF_WAIT_CONDITION;
	if (expected == CONTENDED || expected == MUSL_CONTENDED)
		return JFRPROF_WAIT_LOCK;
	/* A robust mutex holds its owner's id. A counter that has come as far does not last there. */
	if ((expected & FUTEX_WAITERS) && (expected & ~FUTEX_WAITERS) - 1 < PID_MAX_LIMIT)
		return JFRPROF_WAIT_LOCK;
	joined = expected - 1 < PID_MAX_LIMIT ? thread_of(task, expected) : NULL;
	if (joined && (unsigned long)READ_ONCE(joined->clear_child_tid) == call->arguments[0])
		return JFRPROF_WAIT_CHILD;
	return JFRPROF_WAIT_CONDITION;
}

/* For a sleep that a signal can end. */
static enum jfrprof_wait_kind sleep_kind(struct task_struct *task,
					 const struct jfrprof_system_call *call)
{
	switch (call->number) {
	case __NR_futex:
		return futex_kind(task, call);
	case __NR_futex_waitv:
	case __NR_semop:
	case __NR_semtimedop:
		return JFRPROF_WAIT_CONDITION;
	case __NR_flock:
		return JFRPROF_WAIT_LOCK;
	case __NR_fcntl:
		return (u32)call->arguments[1] == F_SETLKW ||
				       (u32)call->arguments[1] == F_OFD_SETLKW ?
			       JFRPROF_WAIT_LOCK :
			       JFRPROF_WAIT_OTHER;
	case __NR_read:
	case __NR_readv:
	case __NR_write:
	case __NR_writev:
		return is_stream(READ_ONCE(task->files), call->arguments[0]) ? JFRPROF_WAIT_SOCKET :
									       JFRPROF_WAIT_OTHER;
	case __NR_accept:
	case __NR_accept4:
	case __NR_connect:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_sendfile:
	case __NR_splice:
		return JFRPROF_WAIT_SOCKET;
	/* With no descriptor to watch, these are a common way to sleep. */
	case __NR_poll:
	case __NR_ppoll:
		return (u32)call->arguments[1] ? JFRPROF_WAIT_POLL : JFRPROF_WAIT_SLEEP;
	case __NR_select:
	case __NR_pselect6:
		return (u32)call->arguments[0] ? JFRPROF_WAIT_POLL : JFRPROF_WAIT_SLEEP;
	case __NR_epoll_wait:
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
	case __NR_io_getevents:
	case __NR_io_pgetevents:
		return JFRPROF_WAIT_POLL;
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
	case __NR_pause:
	case __NR_rt_sigsuspend:
	case __NR_rt_sigtimedwait:
		return JFRPROF_WAIT_SLEEP;
	case __NR_wait4:
	case __NR_waitid:
		return JFRPROF_WAIT_CHILD;
	/* A file system in user space is waited for in this state. */
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_pread64:
	case __NR_pwrite64:
		return JFRPROF_WAIT_IO;
	default:
		return JFRPROF_WAIT_OTHER;
	}
}

/* Network file systems and journals are waited for uninterruptibly, but not as iowait. */
static enum jfrprof_wait_kind uninterruptible_kind(struct task_struct *task,
						   const struct jfrprof_system_call *call)
{
	switch (call->number) {
	case __NR_vfork:
		return JFRPROF_WAIT_CHILD;
	case __NR_clone:
		return call->arguments[0] & CLONE_VFORK ? JFRPROF_WAIT_CHILD : JFRPROF_WAIT_KERNEL;
	case __NR_read:
	case __NR_readv:
	case __NR_write:
	case __NR_writev:
		return is_stream(READ_ONCE(task->files), call->arguments[0]) ? JFRPROF_WAIT_KERNEL :
									       JFRPROF_WAIT_IO;
	case __NR_pread64:
	case __NR_pwrite64:
	case __NR_preadv:
	case __NR_pwritev:
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_sync:
	case __NR_syncfs:
	case __NR_sync_file_range:
	case __NR_msync:
	case __NR_open:
	case __NR_openat:
	case __NR_stat:
	case __NR_lstat:
	case __NR_newfstatat:
	case __NR_statx:
	case __NR_getdents64:
	case __NR_rename:
	case __NR_renameat:
	case __NR_renameat2:
	case __NR_unlink:
	case __NR_unlinkat:
	case __NR_mkdir:
	case __NR_mkdirat:
	case __NR_ftruncate:
	case __NR_fallocate:
		return JFRPROF_WAIT_IO;
	default:
		return JFRPROF_WAIT_KERNEL;
	}
}

/* Context: RCU, with task->files pinned. */
static void classify(struct task_struct *task, struct jfrprof_stall_record *record)
{
	struct jfrprof_system_call call = jfrprof_system_call_of(task);

	switch (record->state) {
	case JFRPROF_STALL_RUNNABLE:
		record->kind = record->kind ?: JFRPROF_WAIT_CPU;
		break;
	case JFRPROF_STALL_STOPPED:
		record->kind = JFRPROF_WAIT_STOPPED;
		break;
	case JFRPROF_STALL_UNINTERRUPTIBLE:
		record->kind = uninterruptible_kind(task, &call);
		break;
	default:
		/* An event loop on io_uring counts as iowait even while it has nothing to do. */
		if (call.number == __NR_io_uring_enter)
			record->kind = JFRPROF_WAIT_POLL;
		else if (record->state == JFRPROF_STALL_IO)
			record->kind = JFRPROF_WAIT_IO;
		else
			record->kind = sleep_kind(task, &call);
	}
	if (call.number == __NR_futex && record->state == JFRPROF_STALL_SLEEPING)
		record->lock_address = call.arguments[0];
}

void jfrprof_classify_ongoing_wait(struct task_struct *task, struct jfrprof_stall_record *record)
{
	task_lock(task);
	classify(task, record);
	task_unlock(task);
}

void jfrprof_classify_runtime_wait(const struct jfrprof_session *session,
				   const struct jfrprof_thread *thread, struct task_struct *task,
				   struct jfrprof_stall_record *record)
{
	if (!record->lock_address || !jfrprof_awaits_runtime_lock(session, thread, task))
		return;
	record->kind = JFRPROF_WAIT_INTERPRETER;
	if (!(record->flags & JFRPROF_STALL_HAS_WAKER) || task_sigpending(task))
		return;
	record->holder_pid = record->waker_pid;
	record->holder_tid = record->waker_tid;
	memcpy(record->holder_name, record->waker_name, JFRPROF_COMM_SIZE);
}

static pid_t owner_in(const struct glibc_mutex *mutex)
{
	if (mutex->word == CONTENDED)
		return mutex->nr_users && !(mutex->kind & ~GLIBC_MUTEX_KIND_BITS) ? mutex->owner :
										    0;
	return (mutex->word & FUTEX_WAITERS) && mutex->word != MUSL_CONTENDED ?
		       mutex->word & FUTEX_TID_MASK :
		       0;
}

/* The mutex may change hands during a read, so two must agree. */
pid_t jfrprof_mutex_owner(struct mm_struct *mm, unsigned long address)
{
	struct glibc_mutex first, second;

	jfrprof_copy_from_target(mm, &first, address, sizeof(first));
	jfrprof_copy_from_target(mm, &second, address, sizeof(second));
	return owner_in(&first) == owner_in(&second) ? owner_in(&first) : 0;
}

void jfrprof_name_holder(const struct jfrprof_session *session, struct task_struct *waiter,
			 pid_t owner, struct jfrprof_stall_record *record)
{
	struct task_struct *holder = owner > 0 ? thread_of(waiter, owner) : NULL;

	if (!holder)
		return;
	record->holder_pid = task_tgid_nr_ns(holder, session->pid_ns);
	record->holder_tid = task_pid_nr_ns(holder, session->pid_ns);
	jfrprof_copy_name(record->holder_name, holder);
}

/* A barrier or a condition variable passes through CONTENDED too, but counts on from there. */
static bool has_counted_on(unsigned long address)
{
	u32 word;

	jfrprof_copy_from_current(&word, address, sizeof(word));
	return word > CONTENDED && (u32)jfrprof_system_call_of(current).arguments[2] == CONTENDED;
}

static bool is_priority_inheriting(void)
{
	u32 operation = jfrprof_system_call_of(current).arguments[1] & FUTEX_CMD_MASK;

	return operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2;
}

/* A deadlock's threads die one by one, and the last would otherwise have no holder. */
static void find_present_holder(struct jfrprof_session *session,
				struct jfrprof_stall_record *record)
{
	pid_t owner = jfrprof_mutex_owner(NULL, record->lock_address);

	jfrprof_name_holder(session, current, owner, record);
	if (record->holder_tid || owner <= 0 || owner > PID_MAX_LIMIT ||
	    !fatal_signal_pending(current) || task_active_pid_ns(current) != session->pid_ns)
		return;
	record->holder_pid = task_tgid_nr_ns(current, session->pid_ns);
	record->holder_tid = owner;
}

void jfrprof_classify_ended_wait(struct jfrprof_session *session,
				 struct jfrprof_stall_record *record, bool waker_exits)
{
	const bool has_waker = record->flags & JFRPROF_STALL_HAS_WAKER;

	rcu_read_lock();
	classify(current, record);
	if (record->weight_ns && record->state == JFRPROF_STALL_SLEEPING &&
	    task_sigpending(current))
		record->flags |= JFRPROF_STALL_SIGNALLED;
	if (record->lock_address && record->kind == JFRPROF_WAIT_LOCK &&
	    !is_priority_inheriting() && has_counted_on(record->lock_address))
		record->kind = JFRPROF_WAIT_CONDITION;
	/* A thread that was joined may be gone by now. */
	if (record->kind == JFRPROF_WAIT_CONDITION && has_waker && waker_exits &&
	    !task_sigpending(current))
		record->kind = JFRPROF_WAIT_CHILD;
	if (record->kind != JFRPROF_WAIT_LOCK)
		goto out;
	/* Only an unlock wakes a waiter, apart from a signal or a time-out, which leave the lock held. */
	if (has_waker && !task_sigpending(current)) {
		record->holder_pid = record->waker_pid;
		record->holder_tid = record->waker_tid;
		memcpy(record->holder_name, record->waker_name, JFRPROF_COMM_SIZE);
	} else if (record->lock_address) {
		find_present_holder(session, record);
	}
out:
	rcu_read_unlock();
}

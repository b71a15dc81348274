/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every difference between kernels, and every configuration that is refused. HAVE_* come from
 * core/compile_probes.h. Shims are functions, so one that hides the kernel's own does not compile.
 *
 * These need no shim, but new code must allow for both sides (6.12 and 7.3):
 * - Probes ran with preemption off, and now run under SRCU alone. Unless its caller holds a
 *   spinlock, a probe takes rcu_read_lock() or turns interrupts off itself.
 * - sched_process_exit fired after the task had given up its mm, and now fires before.
 * - Page tables were freed after an IPI or by RCU, and now by RCU, also while their mapping stays.
 *   Having interrupts off holds back both.
 */
#ifndef JFRPROF_KMOD_CORE_COMPAT_H
#define JFRPROF_KMOD_CORE_COMPAT_H

#include <linux/fs.h>
#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/sched/signal.h>
#include <net/genetlink.h>

#include "kernel_features.h"

/*
 * Older kernels rewrite the tree of mappings under the read lock when a stack grows. A search that
 * holds that lock could then use a freed node or, in an interrupt, wait for ever for the writer.
 */
#ifndef HAVE_STACK_GROWTH_UNDER_WRITE_LOCK
#error "jfrprof needs Linux 6.1.37, 6.3.11, 6.4.1 or later: this kernel lacks the fix for CVE-2023-3269."
#endif
#ifndef CONFIG_X86_64
#error "jfrprof can only walk x86-64 stacks."
#endif
#ifdef CONFIG_PREEMPT_RT
#error "jfrprof cannot run on PREEMPT_RT, where an interrupt may not try the mmap lock."
#endif
#if !defined(CONFIG_TRACEPOINTS) || !defined(CONFIG_HIGH_RES_TIMERS) || !defined(CONFIG_KALLSYMS)
#error "jfrprof needs a kernel with CONFIG_TRACEPOINTS, CONFIG_HIGH_RES_TIMERS and CONFIG_KALLSYMS."
#endif
#if !defined(CONFIG_SMP) || !defined(CONFIG_CGROUPS) || !defined(CONFIG_NET)
#error "jfrprof needs a kernel with CONFIG_SMP, CONFIG_CGROUPS and CONFIG_NET."
#endif

#ifndef HAVE_VM_FLAGS_SET /* upstream since 6.3 */
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#ifndef __uninitialized /* new in 6.10; without it a large local is zeroed on every call */
#if __has_attribute(__uninitialized__)
#define __uninitialized __attribute__((__uninitialized__))
#else
#define __uninitialized
#endif
#endif

#ifndef PF_USER_WORKER /* new in 6.4 */
#define PF_USER_WORKER 0
#endif

/* The kernel's own would also accept tasklist_lock, which it does not export. We hold RCU. */
#ifdef CONFIG_PROVE_RCU_LIST
#undef __for_each_thread
#define __for_each_thread(signal, task) \
	list_for_each_entry_rcu(task, &(signal)->thread_head, thread_node)
#endif

/* Kernel threads, and the workers that io_uring and vhost start within a process. */
static inline bool jfrprof_never_in_user_space(const struct task_struct *task)
{
	return task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER);
}

/*
 * Whether a runnable @task is switching out because of cpu.max. Until 6.17 the scheduler takes one
 * of its groups off the run queue, and since then the task itself. Only the fair class uses them.
 */
static inline bool jfrprof_is_throttled(const struct task_struct *task)
{
#ifdef CONFIG_CFS_BANDWIDTH
	const struct sched_entity *entity = &task->se;

	while (entity->on_rq) {
		entity = entity->parent;
		if (!entity)
			return false;
	}
#ifdef CONFIG_SCHED_CLASS_EXT
	if (task->scx.flags & SCX_TASK_QUEUED)
		return false;
#endif
	return task->prio >= MAX_RT_PRIO;
#else
	return false;
#endif
}

#ifndef HAVE_GUP_WITHOUT_VMAS /* upstream since 6.5 */
#define get_user_pages_remote(mm, start, nr, flags, pages, locked) \
	get_user_pages_remote(mm, start, nr, flags, pages, NULL, locked)
#endif

#ifndef HAVE_INODE_GET_CTIME /* upstream since 6.6 */
static inline struct timespec64 inode_get_ctime(const struct inode *inode)
{
	return inode->i_ctime;
}
#endif

#ifndef HAVE_FILE_USER_PATH /* upstream since 6.7; until then f_path was the overlay's path */
static inline const struct path *file_user_path(const struct file *file)
{
	return &file->f_path;
}
#endif

/* The flag is new in 6.8 and in late stable releases. Before it, CAP_NET_ADMIN is the nearest. */
#ifndef GENL_MCAST_CAP_SYS_ADMIN
#define GENL_MCAST_CAP_SYS_ADMIN GENL_UNS_ADMIN_PERM
#endif

#ifndef HAVE_HRTIMER_SETUP /* upstream since 6.13 */
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*callback)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = callback;
}
#endif

#ifndef HAVE_EXIT_TRACEPOINT_GROUP_DEAD /* upstream since 6.16 */
#define JFRPROF_EXIT_PROBE_ARGUMENTS struct task_struct *task
#else
#define JFRPROF_EXIT_PROBE_ARGUMENTS struct task_struct *task, bool group_dead
#endif

#ifndef HAVE_GENERIC_FAULT_TRACEPOINTS /* upstream since 6.16 */
#define JFRPROF_FAULT_TRACEPOINTS <asm/trace/exceptions.h>
#else
#define JFRPROF_FAULT_TRACEPOINTS <trace/events/exceptions.h>
#endif

#ifndef HAVE_64_BIT_CLONE_FLAGS /* upstream since 6.18 */
typedef unsigned long jfrprof_clone_flags_t;
#else
typedef u64 jfrprof_clone_flags_t;
#endif

/*
 * Gives a number that changes whenever @mm's mappings may have, or returns false if the kernel
 * keeps none (it came with per-VMA locks in 6.4). It is an int, or a seqcount that starts with one.
 * Context: holds the mmap lock for reading.
 */
static inline bool jfrprof_mm_version(const struct mm_struct *mm, unsigned int *version)
{
#ifdef CONFIG_PER_VMA_LOCK
	*version = READ_ONCE(*(const unsigned int *)&mm->mm_lock_seq);
	return true;
#else
	*version = 0;
	return false;
#endif
}

#endif

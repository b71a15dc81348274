/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a stack walk needs to know about x86-64. */
#ifndef JFRPROF_KMOD_ARCH_X86_64_MACHINE_H
#define JFRPROF_KMOD_ARCH_X86_64_MACHINE_H

#include <linux/ptrace.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "uapi/jfrprof_ring.h"

enum jfrprof_user_mode {
	JFRPROF_USER_NONE,
	JFRPROF_USER_32_BIT,
	JFRPROF_USER_64_BIT
};

/* Gives the registers that @task left user space with. It is current, or is not running. */
enum jfrprof_user_mode jfrprof_user_registers(struct task_struct *task,
					      struct jfrprof_registers *registers);

struct jfrprof_system_call {
	long number; /* negative if the task is in none, or in one of the 32-bit set */
	unsigned long arguments[4];
};

/* @task is current, or is not running. Context: RCU, or interrupts off. */
struct jfrprof_system_call jfrprof_system_call_of(struct task_struct *task);

/* Whether a hard interrupt lies between the caller and user space, or may. It walks the stack. */
bool jfrprof_is_below_interrupt(void);

struct jfrprof_stack_extent {
	unsigned long start, length;
	bool capped;
};

/* The part of @task's stack, @limit bytes at most, that a walk from @sp can need. */
struct jfrprof_stack_extent jfrprof_stack_extent(const struct task_struct *task,
						 const struct mm_struct *mm, unsigned long sp,
						 unsigned long limit);

/*
 * Whether @address is in a resident page of ordinary memory in the current address space. A read
 * of anything else would fault, or act on a device. Context: interrupts off.
 */
bool jfrprof_user_page_readable(unsigned long address);

/*
 * @mm is the current one, or the caller holds its mmap lock and has found @address in a mapping.
 * Context: interrupts off.
 */
enum jfrprof_page_state jfrprof_page_state(struct mm_struct *mm, unsigned long address);
/* If so, a fault at @address cannot bring a huge page. */
bool jfrprof_in_small_page_table(struct mm_struct *mm, unsigned long address);

/*
 * A resident page of ordinary memory whose entry is PROT_NONE. The NUMA balancer makes entries so,
 * to learn who touches a page next, and the pages of callers' frames then stay so for good.
 * Valid for as long as interrupts stay off.
 */
struct jfrprof_hidden_page {
	unsigned long address;
	const void *bytes; /* in the direct map */
	const unsigned long *slot;
	unsigned long entry; /* as found in slot */
};

/* Looks in the current address space. mprotect() makes such pages too. Context: interrupts off. */
bool jfrprof_hidden_page_find(struct jfrprof_hidden_page *page, unsigned long address);
/* The range lies within @page. Gives zeros and false if the page has changed since it was found. */
bool jfrprof_hidden_page_read(const struct jfrprof_hidden_page *page, void *to, unsigned long from,
			      unsigned long length);

/* These fill in up to JFRPROF_MAX_KERNEL_FRAMES frames, and return how many. */

/* @regs are the kernel's. */
unsigned int jfrprof_kernel_frames_from(struct pt_regs *regs, u64 *frames);
/* Of the code that the running interrupt handler has interrupted. */
unsigned int jfrprof_kernel_frames_interrupted(u64 *frames);
/* Context: RCU, with @task not yet dead, which keeps its stack. */
unsigned int jfrprof_kernel_frames_of(struct task_struct *task, u64 *frames);

#endif

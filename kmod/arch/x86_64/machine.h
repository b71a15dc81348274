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

/* These fill in up to JFRPROF_MAX_KERNEL_FRAMES frames, and return how many. */
unsigned int jfrprof_kernel_frames_from(struct pt_regs *regs, u64 *frames);
/* Of the code that the running interrupt handler has interrupted. */
unsigned int jfrprof_kernel_frames_interrupted(u64 *frames);
/* Context: RCU, with @task not yet dead, which keeps its stack. */
unsigned int jfrprof_kernel_frames_of(struct task_struct *task, u64 *frames);

#endif

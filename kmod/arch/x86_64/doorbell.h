/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers of a ring of the doorbell, as uapi/jfrprof_emit.h lays them out. */
#ifndef JFRPROF_KMOD_ARCH_X86_64_DOORBELL_H
#define JFRPROF_KMOD_ARCH_X86_64_DOORBELL_H

#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>

#define JFRPROF_DOORBELL_INSTRUCTION_BYTES 2

struct jfrprof_doorbell_call {
	unsigned int command;
	void __user *argument;
};

/*
 * Whether the current thread's fault on the page at @doorbell is a ring. An emulator runs a
 * translation of the instruction, at another address and with registers of its own choice.
 */
static inline bool jfrprof_doorbell_read(unsigned long doorbell, struct jfrprof_doorbell_call *call)
{
	struct pt_regs *regs = task_pt_regs(current);

	call->command = regs->si;
	call->argument = (void __user *)regs->dx;
	return user_64bit_mode(regs) && regs->di == doorbell && regs->cx == regs->ip;
}

static inline void jfrprof_doorbell_finish(long result)
{
	struct pt_regs *regs = task_pt_regs(current);

	regs->ax = result;
	regs->ip += JFRPROF_DOORBELL_INSTRUCTION_BYTES;
	/* The fault set this flag, which would hide a hardware breakpoint on the next instruction. */
	regs->flags &= ~X86_EFLAGS_RF;
}

#endif

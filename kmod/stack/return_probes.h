/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Another tool's uretprobe replaces a function's return address with that of a trampoline, and the
 * kernel keeps the real one in a list of the task's. These put it back. Context: interrupts off.
 */
#ifndef JFRPROF_KMOD_STACK_RETURN_PROBES_H
#define JFRPROF_KMOD_STACK_RETURN_PROBES_H

#include <linux/sched.h>

#include "uapi/jfrprof_ring.h"

#ifdef CONFIG_UPROBES
/* For the frame that a step of @task's stack has just reached. Returns whether ip changed. */
bool jfrprof_restore_probed_ip(const struct task_struct *task, struct jfrprof_registers *registers);
/* For @words, a copy of @task's stack from @address. @length is a multiple of 8. */
void jfrprof_restore_probed_copy(const struct task_struct *task, u64 *words, unsigned long address,
				 unsigned long length);
#else
#define jfrprof_restore_probed_ip(task, registers) false
#define jfrprof_restore_probed_copy(task, words, address, length) ((void)0)
#endif

#endif

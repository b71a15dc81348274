/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a walk of an interpreter's frames needs to know about x86-64. */
#ifndef JFRPROF_KMOD_ARCH_X86_64_USER_WORDS_H
#define JFRPROF_KMOD_ARCH_X86_64_USER_WORDS_H

#include <linux/sched.h>

/* What pthread_self() gives. */
static inline unsigned long jfrprof_thread_pointer(const struct task_struct *task)
{
	return READ_ONCE(task->thread.fsbase);
}

/* A step of a hash, in which every bit of either word reaches every bit of the result. */
static __always_inline u64 jfrprof_mix_words(u64 a, u64 b)
{
	const unsigned __int128 product = (unsigned __int128)a * b;

	return (u64)product ^ (u64)(product >> 64);
}

#endif

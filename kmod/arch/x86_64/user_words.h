/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What reading a target's words in bulk needs to know about x86-64. */
#ifndef JFRPROF_KMOD_ARCH_X86_64_USER_WORDS_H
#define JFRPROF_KMOD_ARCH_X86_64_USER_WORDS_H

#include <linux/sched.h>
#include <linux/uaccess.h>

#include <asm/asm.h>

/* What pthread_self() gives. */
static inline unsigned long jfrprof_thread_pointer(const struct task_struct *task)
{
	return READ_ONCE(task->thread.fsbase);
}

/* As user_access_begin(), for reads that are each checked against the page tables. */
static __always_inline void jfrprof_user_access_open(void)
{
	__uaccess_begin_nospec();
}

/*
 * Gives 0 after a fault, and so needs no test: with most compilers, unsafe_get_user() takes four more
 * instructions. Context: user access is open, and page faults are disabled.
 */
/* clang-format off */
#define jfrprof_user_load(type, address)						\
	({										\
		type loaded;								\
		asm volatile("1: mov %1, %0\n2:\n"					\
			     _ASM_EXTABLE_TYPE_REG(1b, 2b, EX_TYPE_ZERO_REG, %q0)	\
			     : "=r"(loaded) : "m"(*(const type __force *)(address)));	\
		loaded;									\
	})
/* clang-format on */

/*
 * For an address that the target chose. It is then not the kernel's, even to a processor that has
 * guessed wrongly that its check will pass.
 */
static __always_inline unsigned long jfrprof_user_half(unsigned long address)
{
	asm("btr $63, %0" : "+r"(address));
	return address;
}

/* Without fast short moves, memcpy() takes three times the instructions for a stack. */
static __always_inline void jfrprof_copy_words(u64 *to, const u64 *from, size_t count)
{
	if (IS_ENABLED(CONFIG_KASAN))
		memcpy(to, from, count * sizeof(*to));
	else
		asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
}

#endif

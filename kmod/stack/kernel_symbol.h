/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names for kernel frames. */
#ifndef JFRPROF_KMOD_STACK_KERNEL_SYMBOL_H
#define JFRPROF_KMOD_STACK_KERNEL_SYMBOL_H

#include <linux/compiler_types.h>

/* Context: may sleep. */
int jfrprof_kernel_symbol(void __user *argument);

#endif

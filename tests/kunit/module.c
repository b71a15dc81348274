// SPDX-License-Identifier: GPL-2.0-or-later
/* The suites live in a module of their own, so that jfrprof.ko carries no test code. */
#include <linux/module.h>

MODULE_DESCRIPTION("KUnit suites for jfrprof");
MODULE_LICENSE("GPL");

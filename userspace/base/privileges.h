/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_BASE_PRIVILEGES_H
#define JFRPROF_BASE_PRIVILEGES_H

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY(number) (1ULL << (number))

/* Whether the calling thread has @capability in effect. */
bool privileges_include(int capability);

/*
 * Gives up, for good, every capability but those in @keep. It affects the calling thread and the
 * threads that it starts later. Returns 0 or -errno.
 */
int privileges_drop(uint64_t keep);

#endif

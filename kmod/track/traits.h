/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells the reader whether a process's allocations can be measured, and if not, why. */
#ifndef JFRPROF_KMOD_TRACK_TRAITS_H
#define JFRPROF_KMOD_TRACK_TRAITS_H

#include "track/space.h"

/* The JFRPROF_THREAD_* flags that describe an address space. It reads no memory of the target's. */
u32 jfrprof_space_traits(const struct jfrprof_space *space);

#endif

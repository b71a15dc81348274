/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The module parameters. They change at any time: use READ_ONCE(). */
#ifndef JFRPROF_KMOD_CORE_TUNABLES_H
#define JFRPROF_KMOD_CORE_TUNABLES_H

#define JFRPROF_DEPTH_LIMIT 2048

extern unsigned long jfrprof_min_period_ns;
extern unsigned long jfrprof_ring_pages;
extern unsigned long jfrprof_max_stack_depth;
extern unsigned long jfrprof_max_sessions;
extern unsigned long jfrprof_max_table_bytes;

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counters: a session's for STATUS and netlink, and the module's totals in sysfs. */
#ifndef JFRPROF_KMOD_STATS_H
#define JFRPROF_KMOD_STATS_H

#include <linux/sysfs.h>

#include "core/state.h"

extern const struct attribute_group *jfrprof_stats_groups[];

void jfrprof_stats_init(void);
/* Fills in the out_* fields. */
void jfrprof_stats_read(struct jfrprof_session *session, struct jfrprof_status *status);
/* Adds an ending session's counters to the totals. Context: jfrprof_sessions_mutex. */
void jfrprof_stats_keep(struct jfrprof_session *session);

#endif

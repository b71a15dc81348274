/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The generic netlink family: the list of sessions, and news of them. Context: may sleep. */
#ifndef JFRPROF_KMOD_NETLINK_H
#define JFRPROF_KMOD_NETLINK_H

#include "core/state.h"

int jfrprof_netlink_init(void);
void jfrprof_netlink_exit(void);
void jfrprof_netlink_notify(struct jfrprof_session *session, enum jfrprof_genl_command command);

#endif

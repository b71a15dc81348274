/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the command asks of systemd, and tells it. */
#ifndef JFRPROF_CLI_SYSTEMD_H
#define JFRPROF_CLI_SYSTEMD_H

#include <limits.h>

#include "base/error.h"

/*
 * The cgroup in which @unit runs or will run, as /proc/PID/cgroup would show it. Returns 0, -ENOENT
 * if systemd has no such unit, or another -errno if it could not be asked.
 */
int systemd_find_cgroup(const char *unit, char path[PATH_MAX], struct error *error);

/* Lets the units that are ordered after ours start. Does nothing outside a unit of Type=notify. */
void systemd_notify_ready(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A cgroup named by a path below an ancestor, so that it need not exist yet and can be made again. */
#ifndef JFRPROF_KMOD_CORE_CGROUP_PATH_H
#define JFRPROF_KMOD_CORE_CGROUP_PATH_H

#include <linux/cgroup.h>

/* Fixed once it is made. Freed with kfree(). */
struct jfrprof_cgroup_path {
	int depth;
	char text[]; /* "a/b" */
};

/* Returns an ERR_PTR() on failure. Context: may sleep. */
struct jfrprof_cgroup_path *jfrprof_cgroup_path_read(const char __user *text);

/* Whether @task, which is below @ancestor, is at or below @path from there. Context: any. */
bool jfrprof_cgroup_path_holds(const struct jfrprof_cgroup_path *path,
			       const struct cgroup *ancestor, struct task_struct *task);

#endif

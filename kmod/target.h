/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which threads a session records, as they are born, exec and change cgroup. */
#ifndef JFRPROF_KMOD_TARGET_H
#define JFRPROF_KMOD_TARGET_H

#include <linux/binfmts.h>

#include "core/compat.h"
#include "core/state.h"

/* Context: holds control_mutex; may sleep. */
int jfrprof_target_attach(struct jfrprof_session *session, const struct jfrprof_attach *attach);
/* Catches up with moves between cgroups. Context: may sleep. */
void jfrprof_target_rescan(struct jfrprof_session *session);

/* Context: probes, which may not sleep. */
void jfrprof_on_new_task(void *session, struct task_struct *task, jfrprof_clone_flags_t flags);
void jfrprof_on_exec(void *session, struct task_struct *task, pid_t old_pid,
		     struct linux_binprm *binprm);
void jfrprof_on_cgroup_move(void *session, struct cgroup *destination, const char *path,
			    struct task_struct *task, bool whole_process);

#endif

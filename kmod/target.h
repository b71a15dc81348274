/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which threads a session records, as they are born, exec and change cgroup. */
#ifndef JFRPROF_KMOD_TARGET_H
#define JFRPROF_KMOD_TARGET_H

#include <linux/binfmts.h>

#include "compat.h"
#include "session.h"

/* Context: holds control_mutex; may sleep. */
int jfrprof_target_attach(struct jfrprof_session *session, const struct jfrprof_attach *attach);
/* Catches up with moves between cgroups. Context: may sleep. */
void jfrprof_target_rescan(struct jfrprof_session *session);

static inline enum jfrprof_target_kind jfrprof_target_kind(const struct jfrprof_session *session)
{
	/* Before the cgroup. Pairs with the release in begin_recording(). */
	return smp_load_acquire(&session->target_kind);
}

/* The table learns of a move out of the cgroup a moment late. Context: interrupts off. */
static inline bool jfrprof_target_still_covers_current(const struct jfrprof_session *session)
{
	return likely(!session->cgroup) || task_under_cgroup_hierarchy(current, session->cgroup);
}

/* Context: probes, which may not sleep. */
void jfrprof_on_new_task(void *session, struct task_struct *task, jfrprof_clone_flags_t flags);
void jfrprof_on_exec(void *session, struct task_struct *task, pid_t old_pid,
		     struct linux_binprm *binprm);
void jfrprof_on_cgroup_move(void *session, struct cgroup *destination, const char *path,
			    struct task_struct *task, bool whole_process);

#endif

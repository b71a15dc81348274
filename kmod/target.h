/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which threads a session records, as they are born, exec and change cgroup. */
#ifndef JFRPROF_KMOD_TARGET_H
#define JFRPROF_KMOD_TARGET_H

#include <linux/binfmts.h>

#include "core/compat.h"
#include "core/state.h"

/* What one ATTACH call names, with a reference to its process or cgroup. */
struct jfrprof_target {
	enum jfrprof_target_kind kind;
	u32 flags; /* JFRPROF_ATTACH_* */
	struct pid *process;
	struct cgroup *cgroup;
	struct jfrprof_cgroup_path *path; /* owned; may be NULL */
};

/* Looks up what @attach names, and checks that it goes with the targets so far. Context: control_mutex. */
int jfrprof_target_get(struct jfrprof_session *session, const struct jfrprof_attach *attach,
		       struct jfrprof_target *target);
void jfrprof_target_put(struct jfrprof_target *target);
/* Starts to record @target's threads. Context: control_mutex, with the probes registered. */
int jfrprof_target_add(struct jfrprof_session *session, struct jfrprof_target *target);

/* Catches up with moves between cgroups. Context: may sleep. */
void jfrprof_target_rescan(struct jfrprof_session *session);

void jfrprof_targets_destroy(struct jfrprof_session *session);

/* A scan adds threads that may be running. It must last until jfrprof_sampler_resync() is done. */
static inline void jfrprof_scan_begin(struct jfrprof_session *session)
{
	atomic_inc(&session->targets.nr_scans);
}

static inline void jfrprof_scan_end(struct jfrprof_session *session)
{
	atomic_dec(&session->targets.nr_scans);
}

/* The first processes that were attached. */
static inline const u32 *jfrprof_target_pids(const struct jfrprof_session *session, u32 *count)
{
	/* Pairs with the release in add_process(). */
	*count = smp_load_acquire(&session->targets.nr_listed_pids);
	return session->targets.listed_pids;
}

/* Writes the cgroup's path, cut to @size. Once jfrprof_target_kind() is JFRPROF_TARGET_CGROUP. */
void jfrprof_target_cgroup_path(const struct jfrprof_session *session, char *text, size_t size);

/* Context: probes, which may not sleep. */
void jfrprof_on_new_task(void *session, struct task_struct *task, jfrprof_clone_flags_t flags);
void jfrprof_on_exec(void *session, struct task_struct *task, pid_t old_pid,
		     struct linux_binprm *binprm);
void jfrprof_on_cgroup_move(void *session, struct cgroup *destination, const char *path,
			    struct task_struct *task, bool whole_process);

#endif

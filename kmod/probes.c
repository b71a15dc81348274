// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/tracepoint.h>

#include <trace/events/cgroup.h>
#include <trace/events/sched.h>
#include <trace/events/signal.h>
#include <trace/events/task.h>

#include "core/compat.h"
#include "events/exit.h"
#include "events/faults.h"
#include "events/sampler.h"
#include "events/waking.h"
#include "probes.h"
#include "target.h"

#include JFRPROF_FAULT_TRACEPOINTS

/* The switch comes first and goes last: without it, dead threads would stay in the table. */
#define FOR_EACH_PROBE(X)                             \
	X(sched_switch, jfrprof_on_switch)            \
	X(sched_process_exec, jfrprof_on_exec)        \
	X(task_newtask, jfrprof_on_new_task)          \
	X(cgroup_attach_task, jfrprof_on_cgroup_move) \
	X(sched_waking, jfrprof_on_waking)            \
	X(page_fault_user, jfrprof_on_user_fault)     \
	X(page_fault_kernel, jfrprof_on_kernel_fault) \
	X(sched_process_exit, jfrprof_on_exit)        \
	X(signal_deliver, jfrprof_on_signal)

#define PROBE_INDEX(name, function) PROBE_##name,
#define PROBE_ENTRY(name, function) { #name, function },
#define PROBE_CHECK(name, function) check_trace_callback_type_##name(function);

enum {
	FOR_EACH_PROBE(PROBE_INDEX) NR_PROBES
};

static struct probe {
	const char *name;
	void *function;
	struct tracepoint *tracepoint;
} probes[] = { FOR_EACH_PROBE(PROBE_ENTRY) };

static void match_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	int i;

	for (i = 0; i < NR_PROBES; i++)
		if (!strcmp(tracepoint->name, probes[i].name))
			probes[i].tracepoint = tracepoint;
}

/* These tracepoints are not exported, but modules may list them all. */
int jfrprof_probes_init(void)
{
	int i;

	/* A kernel that changes a probe's arguments fails the build here. */
	FOR_EACH_PROBE(PROBE_CHECK);
	for_each_kernel_tracepoint(match_tracepoint, NULL);
	for (i = 0; i < NR_PROBES; i++) {
		if (!probes[i].tracepoint) {
			pr_err("cannot load: this kernel has no %s tracepoint\n", probes[i].name);
			return -EOPNOTSUPP;
		}
	}
	return 0;
}

static unsigned long wanted_probes(const struct jfrprof_config *config,
				   enum jfrprof_target_kind kind)
{
	unsigned long wanted =
		BIT(PROBE_sched_switch) | BIT(PROBE_sched_process_exec) | BIT(PROBE_task_newtask);

	if (kind == JFRPROF_TARGET_CGROUP)
		wanted |= BIT(PROBE_cgroup_attach_task);
	if (config->stall_threshold_ns)
		wanted |= BIT(PROBE_sched_waking);
	if (config->resident_interval_bytes)
		wanted |= BIT(PROBE_page_fault_user) | BIT(PROBE_page_fault_kernel);
	if (config->flags & JFRPROF_CONFIG_EXITS)
		wanted |= BIT(PROBE_sched_process_exit) | BIT(PROBE_signal_deliver);
	return wanted;
}

static void keep_only(struct jfrprof_session *session, unsigned long wanted)
{
	int i;

	for (i = NR_PROBES - 1; i >= 0; i--)
		if (session->probes.registered & ~wanted & BIT(i))
			tracepoint_probe_unregister(probes[i].tracepoint, probes[i].function,
						    session);
	session->probes.registered &= wanted;
}

int jfrprof_probes_update(struct jfrprof_session *session, const struct jfrprof_config *config,
			  enum jfrprof_target_kind kind)
{
	unsigned long before = session->probes.registered, wanted = wanted_probes(config, kind);
	int i, err;

	lockdep_assert_held(&session->control_mutex);
	for (i = 0; i < NR_PROBES; i++) {
		if (!(wanted & ~before & BIT(i)))
			continue;
		err = tracepoint_probe_register(probes[i].tracepoint, probes[i].function, session);
		if (err) {
			keep_only(session, before);
			return err;
		}
		session->probes.registered |= BIT(i);
	}
	keep_only(session, wanted);
	return 0;
}

void jfrprof_probes_remove(struct jfrprof_session *session)
{
	keep_only(session, 0);
	tracepoint_synchronize_unregister();
}

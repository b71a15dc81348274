// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/hash.h>
#include <linux/oom.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "events/exit.h"
#include "stack/event_with_stack.h"
#include "track/snapshot.h"
#include "track/space.h"

#define FAULT_SIGNALS \
	(sigmask(SIGSEGV) | sigmask(SIGBUS) | sigmask(SIGILL) | sigmask(SIGFPE) | sigmask(SIGTRAP))
#define CRASH_SIGNALS (FAULT_SIGNALS | sigmask(SIGABRT) | sigmask(SIGSYS))
/* A collector or a JIT may handle faults all the time. */
#define HANDLED_SIGNALS_PER_SECOND 64
/* A crash handler ends in abort() or raise(), which says less than the fault that it handles. */
#define HANDLER_NS (5 * NSEC_PER_SEC)

static const struct jfrprof_event_kind fatal_signal_kind = {
	.type = JFRPROF_RECORD_FATAL_SIGNAL,
	.size = sizeof(struct jfrprof_fatal_signal_record),
	.fill = JFRPROF_FILL_SAMPLES,
	.lost = JFRPROF_COUNT_EXITS_LOST,
};

/* Any target can make the next two at will, and they must leave room for its exit. */
static const struct jfrprof_event_kind handled_signal_kind = {
	.type = JFRPROF_RECORD_HANDLED_SIGNAL,
	.size = sizeof(struct jfrprof_fatal_signal_record),
	.fill = JFRPROF_FILL_FREES,
	.lost = JFRPROF_COUNT_EXITS_LOST,
};

static const struct jfrprof_event_kind dying_thread_kind = {
	.type = JFRPROF_RECORD_THREAD_STACK,
	.size = sizeof(struct jfrprof_thread_stack_record),
	.fill = JFRPROF_FILL_FREES,
	.lost = JFRPROF_COUNT_THREAD_STACKS_LOST,
};

/* NULL unless the current thread is a recorded one of a user process. Context: interrupts off. */
static struct jfrprof_space *current_space(const struct jfrprof_cpu *cpu)
{
	return cpu->running ? rcu_dereference_sched(cpu->running->space) : NULL;
}

/* Context: interrupts off. */
static u32 incident_flags(const struct jfrprof_session *session, const struct jfrprof_space *space)
{
	u32 flags = 0;

	if (!jfrprof_session_has(session, JFRPROF_CONFIG_INCIDENTS))
		return 0;
	if (jfrprof_target_kind(session) == JFRPROF_TARGET_CGROUP &&
	    !jfrprof_in_target_cgroup(session, rcu_dereference_sched(current->real_parent)))
		flags |= JFRPROF_EXIT_PARENT_OUTSIDE;
	if (space->exits.last_handler == current->tgid)
		flags |= JFRPROF_EXIT_HANDLED_SIGNAL |
			 (space->exits.last_is_unsent ? JFRPROF_EXIT_LAST_SIGNAL_UNSENT : 0);
	return flags;
}

static void write_exit(struct jfrprof_cpu *cpu, const struct jfrprof_space *space)
{
	const struct signal_struct *signal = current->signal;
	struct jfrprof_process_exit_record record = {
		.thread_id = cpu->running->identity.thread_id,
		.status = signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code :
							      current->exit_code,
		.flags = incident_flags(cpu->session, space),
	};
	/* Any target can make processes that simply exit, so those yield to samples. */
	enum jfrprof_fill fill = record.status & 0x7f ? JFRPROF_FILL_SAMPLES : JFRPROF_FILL_FREES;

	/* The OOM killer also marks a process that was exiting anyway, to speed it up. */
	if (tsk_is_oom_victim(current) && record.status == SIGKILL)
		record.flags |= JFRPROF_EXIT_OOM_KILLED;
	if (jfrprof_thread_announce(cpu->session, cpu->running, current, fill) &&
	    jfrprof_record_write(cpu->session, JFRPROF_RECORD_PROCESS_EXIT, &record, fill))
		jfrprof_request(cpu->session, JFRPROF_REQUEST_WAKE);
	else
		jfrprof_record_lost(cpu, JFRPROF_COUNT_EXITS_LOST, 1);
}

void jfrprof_on_exit(void *data, JFRPROF_EXIT_PROBE_ARGUMENTS)
{
	struct jfrprof_session *session = data;
	struct jfrprof_space *space;
	struct jfrprof_cpu *cpu;
	unsigned long flags;

	if (atomic_read(&task->signal->live))
		return;
	local_irq_save(flags);
	cpu = this_cpu_ptr(session->cpus);
	space = current_space(cpu);
	/* Threads that exit together can all find that none is left. */
	if (space && xchg(&space->exits.last_exited, task->tgid) != task->tgid)
		write_exit(cpu, space);
	local_irq_restore(flags);
}

/* Returns the signal that this delivery ends the process with, or 0. */
static int fatal_signal(int delivered, const struct k_sigaction *action)
{
	const struct signal_struct *signal = current->signal;

	/* A signal that dumps no core, exit() and exec all reach the threads as SIGKILL. */
	if (signal->flags & SIGNAL_GROUP_EXIT)
		return signal->group_exit_code & 0x7f;
	if (signal->group_exec_task || action->sa.sa_handler != SIG_DFL ||
	    sig_kernel_ignore(delivered) || sig_kernel_stop(delivered))
		return 0;
	return (signal->flags & SIGNAL_UNKILLABLE) && !sig_kernel_only(delivered) ? 0 : delivered;
}

static struct jfrprof_fatal_signal_record describe_signal(int signal,
							  const struct kernel_siginfo *info)
{
	struct jfrprof_fatal_signal_record record = { .signal = signal };

	record.code = info > SEND_SIG_PRIV ? info->si_code : SI_USER;
	/* SI_KERNEL is a general protection fault, for which the processor gives no address. */
	if (record.code > SI_USER && record.code < SI_KERNEL && siginmask(signal, FAULT_SIGNALS)) {
		record.address = (unsigned long)info->si_addr;
		record.flags = JFRPROF_SIGNAL_HAS_ADDRESS;
	}
	return record;
}

/*
 * The reader finishes a pending stack when the process may be gone, and with it the way to its
 * files. A walk holds only one file of a large program, so ask the worker, which holds them all.
 */
static bool write_last_stack(struct jfrprof_cpu *cpu, struct jfrprof_space *space,
			     const struct jfrprof_event_kind *kind, const void *record)
{
	const u64 nr_pending = cpu->counters[JFRPROF_COUNT_STACKS_PENDING];
	u64 now = ktime_get_ns();
	const bool written = jfrprof_event_write(cpu, kind, record, 0, 1, &now);
	const struct jfrprof_snapshot *snapshot = jfrprof_snapshot_of(space);

	if (cpu->counters[JFRPROF_COUNT_STACKS_PENDING] != nr_pending && snapshot &&
	    !jfrprof_snapshot_is_held_whole(snapshot) && !space->exits.asked_for_files) {
		space->exits.asked_for_files = kind != &handled_signal_kind;
		jfrprof_space_mark_stale(cpu->session, space);
	}
	return written;
}

/* Past the allowance, the fault that proves fatal is likely to be the first at its instruction. */
static bool is_worth_a_stack(struct jfrprof_space *space, u64 now)
{
	const u32 second = now / NSEC_PER_SEC;
	const u32 place =
		hash_long(instruction_pointer(task_pt_regs(current)), JFRPROF_SIGNAL_PLACE_BITS);
	bool is_first;

	if (space->exits.second != second) {
		space->exits.second = second;
		space->exits.nr_handled = 0;
		bitmap_zero(space->exits.places, 1 << JFRPROF_SIGNAL_PLACE_BITS);
	}
	is_first = !__test_and_set_bit(place, space->exits.places);
	return ++space->exits.nr_handled <= HANDLED_SIGNALS_PER_SECOND || is_first;
}

static void note_handled_signal(struct jfrprof_cpu *cpu, struct jfrprof_space *space, int signal,
				const struct kernel_siginfo *info)
{
	const struct jfrprof_fatal_signal_record record = describe_signal(signal, info);
	const u64 now = ktime_get_ns();

	if (record.code > SI_USER)
		space->exits.faulted_at = now;
	else if (space->exits.faulted_at && now - space->exits.faulted_at < HANDLER_NS)
		return;
	space->exits.last_handler = current->tgid;
	space->exits.last_is_unsent = !is_worth_a_stack(space, now) ||
				      !write_last_stack(cpu, space, &handled_signal_kind, &record);
}

/* Every thread of a process that is ending comes here, but for one that has called exit itself. */
static void note_other_signal(struct jfrprof_cpu *cpu, struct jfrprof_space *space, int signal,
			      const struct kernel_siginfo *info, const struct k_sigaction *action)
{
	const struct jfrprof_thread_stack_record record = {
		.flags = JFRPROF_THREAD_STACK_DYING,
		.exit_status = current->signal->flags & SIGNAL_GROUP_EXIT ?
				       current->signal->group_exit_code :
				       fatal_signal(signal, action),
	};

	if (record.exit_status)
		write_last_stack(cpu, space, &dying_thread_kind, &record);
	else if (siginmask(signal, CRASH_SIGNALS) && action->sa.sa_handler != SIG_DFL &&
		 action->sa.sa_handler != SIG_IGN)
		note_handled_signal(cpu, space, signal, info);
}

void jfrprof_on_signal(void *data, int signal, struct kernel_siginfo *info,
		       struct k_sigaction *action)
{
	struct jfrprof_session *session = data;
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_space *space = current_space(cpu);
	int fatal;

	lockdep_assert_irqs_disabled();
	if (!space)
		return;
	fatal = fatal_signal(signal, action);
	if (fatal && xchg(&space->exits.last_signalled, current->tgid) != current->tgid) {
		const struct jfrprof_fatal_signal_record record = describe_signal(fatal, info);

		write_last_stack(cpu, space, &fatal_signal_kind, &record);
		jfrprof_request(session, JFRPROF_REQUEST_WAKE);
	} else if (jfrprof_session_has(session, JFRPROF_CONFIG_INCIDENTS)) {
		note_other_signal(cpu, space, signal, info, action);
	}
}

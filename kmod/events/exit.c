// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/oom.h>
#include <linux/sched/signal.h>

#include "events/exit.h"
#include "stack/event_with_stack.h"
#include "track/space.h"

static const struct jfrprof_event_kind fatal_signal_kind = {
	.type = JFRPROF_RECORD_FATAL_SIGNAL,
	.size = sizeof(struct jfrprof_fatal_signal_record),
	.fill = JFRPROF_FILL_SAMPLES,
	.lost = JFRPROF_COUNT_EXITS_LOST,
};

/* NULL unless the current thread is a recorded one of a user process. Context: interrupts off. */
static struct jfrprof_space *current_space(const struct jfrprof_cpu *cpu)
{
	return cpu->running ? rcu_dereference_sched(cpu->running->space) : NULL;
}

static void write_exit(struct jfrprof_cpu *cpu)
{
	const struct signal_struct *signal = current->signal;
	struct jfrprof_process_exit_record record = {
		.thread_id = cpu->running->identity.thread_id,
		.status = signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code :
							      current->exit_code,
	};
	/* Any target can make processes that simply exit, so those yield to samples. */
	enum jfrprof_fill fill = record.status & 0x7f ? JFRPROF_FILL_SAMPLES : JFRPROF_FILL_FREES;

	/* The OOM killer also marks a process that was exiting anyway, to speed it up. */
	if (tsk_is_oom_victim(current) && record.status == SIGKILL)
		record.flags = JFRPROF_EXIT_OOM_KILLED;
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
		write_exit(cpu);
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

void jfrprof_on_signal(void *data, int signal, struct kernel_siginfo *info,
		       struct k_sigaction *action)
{
	struct jfrprof_fatal_signal_record record = { .signal = fatal_signal(signal, action) };
	struct jfrprof_session *session = data;
	struct jfrprof_cpu *cpu = this_cpu_ptr(session->cpus);
	struct jfrprof_space *space = current_space(cpu);
	u64 now;

	lockdep_assert_irqs_disabled();
	if (!record.signal || !space ||
	    xchg(&space->exits.last_signalled, current->tgid) == current->tgid)
		return;
	record.code = info > SEND_SIG_PRIV ? info->si_code : SI_USER;
	now = ktime_get_ns();
	jfrprof_event_write(cpu, &fatal_signal_kind, &record, 0, 1, &now);
	jfrprof_request(session, JFRPROF_REQUEST_WAKE);
}

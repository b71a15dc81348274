// SPDX-License-Identifier: GPL-2.0-or-later
#include "events/blocked.h"
#include "events/stall.h"
#include "events/title.h"
#include "events/wait_kind.h"
#include "track/space.h"

void jfrprof_describe_absent(const struct jfrprof_remote *remote, struct task_struct *task,
			     struct jfrprof_stall_record *wait)
{
	const bool asleep = !task_is_running(task);

	if (!jfrprof_stall_describe(remote->session, remote->thread, task, asleep, ktime_get_ns(),
				    wait))
		*wait = (struct jfrprof_stall_record){ .state = asleep ? jfrprof_sleep_state(task) :
									 JFRPROF_STALL_RUNNABLE };
	jfrprof_classify_ongoing_wait(task, wait);
	jfrprof_classify_runtime_wait(remote->session, remote->thread, task, wait);
}

void jfrprof_find_holder(const struct jfrprof_remote *remote, struct jfrprof_stall_record *wait)
{
	struct task_struct *task;
	pid_t owner;

	if (wait->kind != JFRPROF_WAIT_LOCK || !wait->lock_address ||
	    !jfrprof_remote_lock_memory(remote))
		return;
	owner = jfrprof_mutex_owner(remote->space->mm, wait->lock_address);
	jfrprof_remote_unlock_memory(remote);
	rcu_read_lock();
	task = READ_ONCE(remote->thread->task);
	if (task)
		jfrprof_name_holder(remote->session, task, owner, wait);
	rcu_read_unlock();
}

static void report_title_once(const struct jfrprof_remote *remote)
{
	struct jfrprof_session *session = remote->session;
	struct jfrprof_space *space = remote->space;

	if (!jfrprof_session_has(session, JFRPROF_CONFIG_TITLES) || !space ||
	    !remote->thread->known || space->blocked.title_round == session->blocked.round)
		return;
	space->blocked.title_round = session->blocked.round;
	if (!jfrprof_remote_lock_memory(remote))
		return;
	jfrprof_report_title(session, remote->thread, space, space->mm);
	jfrprof_remote_unlock_memory(remote);
}

/* Fills in what needs no sleep. Returns whether the thread is stalled. Context: RCU. */
static bool begin_stall(struct jfrprof_remote *remote, struct jfrprof_stall_record *stall)
{
	struct task_struct *task = jfrprof_remote_begin(remote);

	if (!task)
		return false;
	jfrprof_describe_absent(remote, task, stall);
	if (!stall->duration_ns)
		return false;
	stall->flags |= JFRPROF_STALL_ONGOING;
	WRITE_ONCE(remote->thread->absence.ongoing_since, stall->start_ns);
	jfrprof_remote_take_registers(remote, task, JFRPROF_RECORD_STALL);
	return true;
}

static int report_thread(struct jfrprof_remote *remote)
{
	struct jfrprof_stall_record stall;
	bool stalled;
	int err;

	if (!jfrprof_thread_report_waits(remote->session, remote->thread))
		return -ENOSPC;
	rcu_read_lock();
	stalled = begin_stall(remote, &stall);
	rcu_read_unlock();
	if (!stalled)
		return 0;
	jfrprof_find_holder(remote, &stall);
	err = jfrprof_remote_write(remote, JFRPROF_RECORD_STALL, &stall, sizeof(stall));
	/* If the thread has run meanwhile, write_stall() had the stall. */
	if (err && err != -EAGAIN)
		return err;
	report_title_once(remote);
	return 0;
}

int jfrprof_report_blocked(struct jfrprof_session *session, u32 flags)
{
	return jfrprof_remote_round(session, flags & JFRPROF_BLOCKED_CONTINUE, report_thread);
}

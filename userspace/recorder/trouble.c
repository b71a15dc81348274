// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/trouble.h"

#include <errno.h>
#include <sys/wait.h>

#include "base/crash_signals.h"
#include "recorder/core.h"

#define SPARE_WAITERS 64

/* Asks again, once, if there are more than there was room for. */
static int list_waiters(struct recorder *recorder, struct waiters *waiters)
{
	struct jfrprof_list_waiters request = { .size = sizeof(request),
						.out_nr_waiters = waiters->list.count };
	struct jfrprof_waiter *waits = NULL;
	int err = 0;

	for (int try = 0; !err && try < 2 && (!try || request.out_nr_waiters > request.capacity);
	     try++) {
		request.capacity =
			request.out_nr_waiters + request.out_nr_waiters / 4 + SPARE_WAITERS;
		mem_free(MEM_RECORDER, waits);
		waits = mem_calloc(MEM_RECORDER, request.capacity, sizeof(*waits));
		request.waiters = (uintptr_t)waits;
		err = waits ? source_call(recorder->source, list_waiters, &request) : -ENOMEM;
	}
	if (!err)
		err = waiters_update(waiters, waits, MIN(request.out_nr_waiters, request.capacity),
				     recorder_clock(recorder));
	mem_free(MEM_RECORDER, waits);
	return err;
}

const struct waiters *recorder_scan_waiters(struct recorder *recorder)
{
	struct waiters *waiters = &recorder->waiters;
	int err;

	/* The dump that a deadlock fires must show it, even if a signal has just woken a thread. */
	if (!recorder_can(recorder, SOURCE_THREADS) ||
	    (waiters->has_deadlock && recorder_clock(recorder) - waiters->scanned_ns < TICK_NS / 2))
		return waiters;
	err = list_waiters(recorder, waiters);
	/* A second scan at once, before a signal can wake one of the cycle's threads. */
	if (!err && waiters->has_cycle)
		err = list_waiters(recorder, waiters);
	if (err) {
		waiters_free(waiters);
		recorder_count_lost(recorder, JFR_DEADLOCK, "a look for them failed", 1);
	}
	return waiters;
}

/* As for systemd, the signals that ask a program to end are no failure. */
static bool is_clean(uint32_t status)
{
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	return !status || signal == SIGHUP || signal == SIGINT || signal == SIGTERM ||
	       signal == SIGPIPE;
}

static bool was_named(const struct recorder *recorder, pid_t pid)
{
	const struct target_options *target = &recorder->options.target;

	for (size_t i = 0; i < target->nr_pids; i++)
		if (target->pids[i] == pid)
			return true;
	return pid && pid == recorder->command.pid;
}

bool recorder_exit_is_failure(const struct recorder *recorder, const struct event *event)
{
	const struct jfrprof_process_exit_record *record = (const void *)event->record;

	if (is_clean(record->status))
		return false;
	return record->flags & (JFRPROF_EXIT_PARENT_OUTSIDE | JFRPROF_EXIT_HANDLED_SIGNAL) ||
	       (WIFSIGNALED(record->status) && signal_is_crash(WTERMSIG(record->status))) ||
	       was_named(recorder, event->thread->pid);
}

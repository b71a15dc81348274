// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/model/wait.h"

#include <string.h>

#include "jfr/events.h"

/* clang-format off */
const struct wait_kind_info wait_kinds[WAIT_KIND_COUNT] = {
	[WAIT_UNKNOWN] = { "", "", .cause = CAUSE_UNKNOWN },
	[WAIT_CPU] = { JFR_WAIT_CPU, "for a CPU", .is_own_cause = true, .cause = CAUSE_RUN_QUEUE },
	[WAIT_QUOTA] = { JFR_WAIT_QUOTA, "for a CPU, throttled by its cgroup's CPU quota",
			 .is_own_cause = true, .cause = CAUSE_RUN_QUEUE },
	[WAIT_LOCK] = { JFR_WAIT_LOCK, "for a lock", .cause = CAUSE_UNKNOWN },
	[WAIT_GIL] = { JFR_WAIT_GIL, "for Python's GIL", .cause = CAUSE_UNKNOWN },
	[WAIT_CONDITION] = { JFR_WAIT_CONDITION, "on a condition variable or semaphore",
			     .can_be_idle = true, .can_await_reply = true, .cause = CAUSE_SLEEP },
	[WAIT_IO] = { JFR_WAIT_IO, "for I/O", .is_own_cause = true, .cause = CAUSE_IO },
	[WAIT_SOCKET] = { JFR_WAIT_SOCKET, "on a socket or pipe",
			  .can_be_idle = true, .can_await_reply = true, .cause = CAUSE_OUTSIDE },
	[WAIT_POLL] = { JFR_WAIT_POLL, "in a poll",
			.can_be_idle = true, .can_await_reply = true, .cause = CAUSE_OUTSIDE },
	[WAIT_SLEEP] = { JFR_WAIT_SLEEP, "in a sleep", .can_be_idle = true, .cause = CAUSE_SLEEP },
	[WAIT_CHILD] = { JFR_WAIT_CHILD, "for a process or thread to end",
			 .can_be_idle = true, .cause = CAUSE_UNKNOWN },
	[WAIT_STOPPED] = { JFR_WAIT_STOPPED, "while stopped by a signal, a debugger or the freezer",
			   .is_own_cause = true, .cause = CAUSE_OUTSIDE },
	[WAIT_KERNEL] = { JFR_WAIT_KERNEL, "uninterruptibly in the kernel", .cause = CAUSE_OUTSIDE },
	[WAIT_OTHER] = { JFR_WAIT_OTHER, "in a system call",
			 .can_be_idle = true, .cause = CAUSE_OUTSIDE },
};
/* clang-format on */

const char *const cause_kind_names[CAUSE_KIND_COUNT] = {
	[CAUSE_CPU] = "cpu",	       [CAUSE_IO] = "io",
	[CAUSE_SLEEP] = "sleep",       [CAUSE_RUN_QUEUE] = "run-queue",
	[CAUSE_DEADLOCK] = "deadlock", [CAUSE_OUTSIDE] = "outside",
	[CAUSE_UNKNOWN] = "unknown",
};

enum wait_kind wait_kind_named(const char *name)
{
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		if (!strcmp(name, wait_kinds[kind].name))
			return kind;
	return WAIT_UNKNOWN;
}

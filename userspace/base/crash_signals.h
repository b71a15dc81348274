/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef JFRPROF_BASE_CRASH_SIGNALS_H
#define JFRPROF_BASE_CRASH_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* Whether a process that this signal ends has crashed, rather than been told to end. */
static inline bool signal_is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

#endif

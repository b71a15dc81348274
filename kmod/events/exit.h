/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a target ends: its exit status, the signals that led there, and its threads' last stacks. */
#ifndef JFRPROF_KMOD_EVENTS_EXIT_H
#define JFRPROF_KMOD_EVENTS_EXIT_H

#include <linux/signal_types.h>

#include "core/compat.h"

/* Context: probes, in the thread concerned. jfrprof_on_signal() holds the signal lock. */
void jfrprof_on_exit(void *session, JFRPROF_EXIT_PROBE_ARGUMENTS);
void jfrprof_on_signal(void *session, int signal, struct kernel_siginfo *info,
		       struct k_sigaction *action);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the signals that end a recording into a descriptor, and gives a command back its own. */
#ifndef JFRPROF_RECORDER_SIGNALS_H
#define JFRPROF_RECORDER_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

struct signals {
	int fd; /* -1 until signals_take_over() */
	sigset_t inherited_mask;
	sigset_t inherited_ignored;
};

struct caught_signal {
	int number;
	bool from_terminal; /* so the whole foreground process group has had it */
};

/* Before any thread is started. Returns 0 or -errno. */
int signals_take_over(struct signals *signals);

/* In a child that is about to exec. */
void signals_restore(const struct signals *signals);

/* Does not block. SIGCHLD is among those caught. */
bool signals_next(const struct signals *signals, struct caught_signal *caught);

#endif

// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/macros.h"

static const struct {
	int number;
	enum {
		CATCH,
		CATCH_UNLESS_IGNORED, /* as under nohup */
		IGNORE,		      /* a failed write is reported, and survived */
	} treatment;
} handled[] = {
	{ SIGINT, CATCH },
	{ SIGTERM, CATCH },
	{ SIGCHLD, CATCH },
	{ SIGHUP, CATCH_UNLESS_IGNORED },
	{ SIGQUIT, CATCH_UNLESS_IGNORED },
	{ SIGPIPE, IGNORE },
	{ SIGXFSZ, IGNORE },
};

int signals_take_over(struct signals *signals)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigemptyset(&signals->inherited_ignored);
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++) {
		int number = handled[i].number;
		struct sigaction inherited;

		sigaction(number, NULL, &inherited);
		if (inherited.sa_handler == SIG_IGN)
			sigaddset(&signals->inherited_ignored, number);
		if (handled[i].treatment == IGNORE)
			signal(number, SIG_IGN);
		else if (handled[i].treatment == CATCH || inherited.sa_handler != SIG_IGN)
			sigaddset(&caught, number);
	}
	/* If it were ignored, the kernel would reap the command and throw its status away. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &caught, &signals->inherited_mask);
	signals->fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->fd < 0 ? -errno : 0;
}

void signals_restore(const struct signals *signals)
{
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++) {
		int number = handled[i].number;

		signal(number,
		       sigismember(&signals->inherited_ignored, number) ? SIG_IGN : SIG_DFL);
	}
	sigprocmask(SIG_SETMASK, &signals->inherited_mask, NULL);
}

bool signals_next(const struct signals *signals, struct caught_signal *caught)
{
	struct signalfd_siginfo info;

	if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
		return false;
	caught->number = info.ssi_signo;
	/* A hangup comes from the kernel too, but reaches only the session's leader. */
	caught->from_terminal = info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP;
	return true;
}

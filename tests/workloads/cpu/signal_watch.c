// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Burns CPU time between calls of poll() and nanosleep(), with a handler for every signal, and
 * prints what disturbed it. At the end it uses SIGPROF for itself, as a profiled program may.
 */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "../cpu_clock.h"

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
	(void)number;
	signals++;
}

int main(void)
{
	const struct sigaction action = { .sa_handler = count_signal };
	const struct itimerval once = { .it_value.tv_usec = 1000 };
	const struct timespec nap = { .tv_nsec = 1000000 };
	int interrupted = 0;

	for (int number = 1; number <= SIGRTMAX; number++)
		sigaction(number, &action, NULL);
	for (int i = 0; i < 100; i++) {
		burn_until(thread_cpu_ns() + 2000000);
		interrupted += poll(NULL, 0, 1) && errno == EINTR;
		burn_until(thread_cpu_ns() + 2000000);
		interrupted += nanosleep(&nap, NULL) && errno == EINTR;
	}
	printf("interrupted %d\nforeign_signals %d\n", interrupted, signals);

	signals = 0;
	setitimer(ITIMER_PROF, &once, NULL);
	while (!signals)
		spin(1000);
	printf("own_signals %d\n", signals);
	return 0;
}

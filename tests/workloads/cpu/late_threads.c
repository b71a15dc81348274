// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: late_threads PATH
 * Starts thread "early" and prints a line. Once the file exists, "early" burns CPU time, renames
 * itself "renamed" and burns again; so do a new thread "late" and a new process "child".
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cpu_clock.h"

static void burn_as(const char *name)
{
	prctl(PR_SET_NAME, name);
	burn_until(thread_cpu_ns() + 100 * 1000000LL);
}

static void *late(void *unused)
{
	burn_as("late");
	return unused;
}

static void *early(void *path)
{
	dprintf(STDOUT_FILENO, "ready\n");
	while (access(path, F_OK))
		usleep(10000);
	burn_as("early");
	burn_as("renamed");
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2 || pthread_create(&thread, NULL, early, argv[1]) ||
	    pthread_join(thread, NULL))
		return 1;
	if (pthread_create(&thread, NULL, late, NULL) || pthread_join(thread, NULL))
		return 1;
	if (fork())
		return wait(NULL) < 0;
	burn_as("child");
	return 0;
}

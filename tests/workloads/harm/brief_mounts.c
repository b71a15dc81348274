// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: brief_mounts DIRECTORY ROUNDS PROGRAM [ARGUMENT]...
 * Each round mounts a tmpfs, runs a copy of PROGRAM from it and unmounts it straight away. Prints
 * for how many milliseconds each mount was busy.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

static void copy(const char *from, const char *to)
{
	int source = open(from, O_RDONLY), target = open(to, O_WRONLY | O_CREAT, 0755);

	if (sendfile(target, source, NULL, INT_MAX) <= 0)
		err(1, "cannot copy %s", from);
	close(source);
	close(target);
}

int main(int argc, char **argv)
{
	char program[PATH_MAX];

	if (argc < 4)
		errx(2, "usage: brief_mounts DIRECTORY ROUNDS PROGRAM [ARGUMENT]...");
	snprintf(program, sizeof(program), "%s/visitor", argv[1]);
	for (int round = atoi(argv[2]); round > 0; round--) {
		int busy_ms = 0;
		pid_t child;

		if (mount("brief", argv[1], "tmpfs", 0, NULL))
			err(1, "cannot mount %s", argv[1]);
		copy(argv[3], program);
		if (posix_spawn(&child, program, NULL, NULL, argv + 3, environ))
			errx(1, "cannot run %s", program);
		waitpid(child, NULL, 0);
		for (; umount(argv[1]); busy_ms++)
			usleep(1000);
		printf("%d\n", busy_ms);
	}
	return 0;
}

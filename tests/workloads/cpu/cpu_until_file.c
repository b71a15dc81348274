// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: cpu_until_file PATH [DEPTH]
 * Burns CPU time, that many calls deep, until the file exists.
 */
#include <stdlib.h>
#include <unistd.h>

#include "../cpu_clock.h"

static __attribute__((noipa)) void descend(const char *path, int depth)
{
	if (depth > 0)
		descend(path, depth - 1);
	while (access(path, F_OK))
		spin(1000000);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;
	descend(argv[1], argc > 2 ? atoi(argv[2]) : 0);
	return 0;
}

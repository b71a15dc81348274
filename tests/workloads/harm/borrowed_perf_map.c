// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: borrowed_perf_map MAP MILLISECONDS fresh|stale
 * Makes MAP its perf map, written just now or a day ago, and runs generated code at 0x10000000.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CODE_ADDRESS ((void *)0x10000000)

int main(int argc, char **argv)
{
	/* push %rbp; mov %rsp,%rbp; 1: sub $1,%rdi; jg 1b; leave; ret */
	static const unsigned char countdown[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0x83,
						   0xef, 0x01, 0x7f, 0xfa, 0xc9, 0xc3 };
	void (*code)(long rounds) = mmap(CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = time(NULL) + 1 } };
	char path[32];

	if (argc != 4)
		errx(2, "usage: borrowed_perf_map MAP MILLISECONDS fresh|stale");
	if (!strcmp(argv[3], "stale"))
		times[1].tv_sec -= 24 * 3600;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (link(argv[1], path) || utimensat(AT_FDCWD, path, times, 0))
		err(1, "cannot make %s", path);
	memcpy(code, countdown, sizeof(countdown));
	for (clock_t end = clock() + atol(argv[2]) * (CLOCKS_PER_SEC / 1000); clock() < end;)
		code(200000);
	/* Its map is held for as long as it lives. */
	while (access("end", F_OK))
		usleep(100000);
	return 0;
}

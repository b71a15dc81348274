// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Starts short processes without end. Each works in a library that was copied for a few of them
 * and is then deleted; every fourth goes on to execute a program.
 *
 *	library_churn DIRECTORY		keeps the number of processes so far in DIRECTORY/count
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROCESSES_PER_LIBRARY 8

typedef unsigned long checksum_function(unsigned long, const void *, unsigned int);

static int open_zlib(void)
{
	void *library = dlopen("libz.so.1", RTLD_NOW);
	struct link_map *map;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map))
		errx(EXIT_FAILURE, "%s", dlerror());
	return open(map->l_name, O_RDONLY | O_CLOEXEC);
}

static void copy_library(int original, const char *path)
{
	int copy = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
	off_t offset = 0;

	if (copy < 0 || sendfile(copy, original, &offset, 1 << 24) <= 0)
		err(EXIT_FAILURE, "%s", path);
	close(copy);
}

static void work_in(const char *path, long number)
{
	static const char data[1 << 18];
	void *library = dlopen(path, RTLD_NOW);
	checksum_function *checksum = library ? dlsym(library, "crc32") : NULL;

	if (!checksum) {
		warnx("%s", dlerror());
		_exit(EXIT_FAILURE);
	}
	checksum(0, data, sizeof(data));
	if (number % 4 == 0)
		execl("/bin/true", "true", NULL);
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	int original = open_zlib(), counter;
	char path[32];

	if (argc != 2 || chdir(argv[1]))
		errx(EXIT_FAILURE, "usage: library_churn DIRECTORY");
	counter = open("count", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	for (long count = 0;;) {
		snprintf(path, sizeof(path), "./lib%ld.so", count);
		copy_library(original, path);
		for (int i = 0; i < PROCESSES_PER_LIBRARY; i++, count++) {
			int status = -1;

			if (!fork())
				work_in(path, count);
			if (wait(&status) < 0 || status)
				errx(EXIT_FAILURE, "a child failed");
		}
		unlink(path);
		lseek(counter, 0, SEEK_SET);
		dprintf(counter, "%ld\n", count);
	}
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* from_memfd PROGRAM ARGUMENT...: executes a copy of PROGRAM that never has a path. */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int source = argc > 1 ? open(argv[1], O_RDONLY) : -1;
	int copy = memfd_create("nameless", MFD_CLOEXEC);
	char block[65536];
	ssize_t size;

	if (source < 0 || copy < 0)
		err(1, "cannot copy the program");
	while ((size = read(source, block, sizeof(block))) > 0) {
		if (write(copy, block, size) != size)
			err(1, "cannot copy the program");
	}
	fexecve(copy, argv + 1, environ);
	err(1, "cannot execute the copy");
}

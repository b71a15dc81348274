// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * plugin_host ROUNDS FIRST.so SECOND.so
 *
 * Loads, runs and unloads each library in turn, so that one takes the address that the other has
 * just left. Prints how many times that happened.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static FRAME void *run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_LAZY);
	void *entry = library ? dlsym(library, "plugin_entry") : NULL;

	if (!entry)
		errx(1, "%s", dlerror());
	((void (*)(void))entry)();
	dlclose(library);
	return entry;
}

static FRAME void *run_first(const char *path)
{
	return run_plugin(path);
}

static FRAME void *run_second(const char *path)
{
	return run_plugin(path);
}

int main(int argc, char **argv)
{
	int reused = 0;

	if (argc != 4)
		errx(2, "usage: plugin_host ROUNDS FIRST.so SECOND.so");
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--)
		reused += labs((char *)run_first(argv[2]) - (char *)run_second(argv[3])) < 4096;
	printf("reused %d\n", reused);
	return 0;
}

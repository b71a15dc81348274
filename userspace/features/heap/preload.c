// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds libjfrprof-malloc and gets it into the command. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "features/heap/heap.h"

/* From the program's folder. "make install" sets it from LIBDIR; this is the build tree's. */
#ifndef LIBRARY_DIRECTORY
#define LIBRARY_DIRECTORY "../lib"
#endif

char *preload_find_library(void)
{
	char program[PATH_MAX], path[2 * PATH_MAX], found[PATH_MAX];

	if (!realpath("/proc/self/exe", program))
		return NULL;
	snprintf(path, sizeof(path), "%s/%s/" MALLOC_LIBRARY, dirname(program), LIBRARY_DIRECTORY);
	return realpath(path, found) ? mem_strdup(MEM_ALLOCATIONS, found) : NULL;
}

/* Puts @item first in a list, without any older entry that contains @replaces. */
static int prepend(struct recorder *recorder, const char *variable, const char *item,
		   const char *separators, const char *replaces)
{
	struct buffer list = BUFFER_INIT(MEM_ALLOCATIONS);
	int err;

	buffer_printf(&list, "%s", item);
	for (const char *rest = getenv(variable) ?: ""; *rest;) {
		int length = strcspn(rest, separators);

		if (!replaces || !memmem(rest, length, replaces, strlen(replaces)))
			buffer_printf(&list, ":%.*s", length, rest);
		rest += length + !!rest[length];
	}
	err = list.failed ? -ENOMEM :
			    recorder_set_command_variable(recorder, variable, (char *)list.data);
	buffer_free(&list);
	return err;
}

/* The library must come first, ahead of an allocator that is preloaded already. */
static int set_variables(struct recorder *recorder, const char *path)
{
	char directory[PATH_MAX];
	int err;

	/* AddressSanitizer works behind the library, but would refuse to start. */
	err = prepend(recorder, "ASAN_OPTIONS", "verify_asan_link_order=0", "", NULL);
	if (!err && strchr(path, ' ')) {
		/* A blank would end the entry in LD_PRELOAD. */
		snprintf(directory, sizeof(directory), "%.*s", (int)(strrchr(path, '/') - path),
			 path);
		err = prepend(recorder, "LD_LIBRARY_PATH", directory, "", NULL);
		path = MALLOC_LIBRARY;
	}
	return err ?: prepend(recorder, "LD_PRELOAD", path, ": ", MALLOC_LIBRARY);
}

static int preload_into_command(struct recorder *recorder, const char *path, struct error *error)
{
	if (!path)
		return refuse(
			error,
			"cannot record allocations: " MALLOC_LIBRARY " is not in " LIBRARY_DIRECTORY
			" from this program's folder; build it with 'make libs' or install the package that has it");
	if (strchr(path, ':'))
		return refuse(
			error,
			"cannot preload %s: the loader takes no path with a colon; install jfrprof elsewhere",
			path);
	if (set_variables(recorder, path))
		return refuse(error, "cannot preload " MALLOC_LIBRARY ": out of memory");
	return 0;
}

int preload_install(struct recorder *recorder, struct error *error)
{
	char *path;
	int err;

	if (!samples_heap(recorder) || recorder_options(recorder)->target.kind != TARGET_COMMAND)
		return 0;
	path = preload_find_library();
	err = preload_into_command(recorder, path, error);
	mem_free(MEM_ALLOCATIONS, path);
	return err;
}

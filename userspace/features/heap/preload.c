// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds libjfrprof-malloc and gets it into the command. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "features/heap/heap.h"

/* From the program's folder. "make install" sets it from LIBDIR; this is the build tree's. */
#ifndef LIBRARY_DIRECTORY
#define LIBRARY_DIRECTORY "../lib"
#endif

/*
 * glibc's loader complains of a preloaded library that is of another word size, so a 32-bit child
 * must find a file of its own. The loader replaces ${PLATFORM} by the kind of CPU, and beside the
 * library is a folder for each. musl takes the name as it stands, and a shell or make that
 * evaluates it leaves nothing: both of those paths exist too.
 */
#define FOR_EACH_PLATFORM "jfrprof/${PLATFORM}/" MALLOC_LIBRARY
#define FOLDER_FOR_32_BIT "jfrprof/i686"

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
	int folder_length = strrchr(path, '/') - path;
	char text[2 * PATH_MAX + sizeof(FOR_EACH_PLATFORM)];
	int err;

	/* AddressSanitizer works behind the library, but would refuse to start. */
	err = prepend(recorder, "ASAN_OPTIONS", "verify_asan_link_order=0", "", NULL);
	if (!err && strchr(path, ' ')) {
		/* A blank would end the entry in LD_PRELOAD. */
		snprintf(text, sizeof(text), "%.*s:%.*s/" FOLDER_FOR_32_BIT, folder_length, path,
			 folder_length, path);
		err = prepend(recorder, "LD_LIBRARY_PATH", text, "", NULL);
		path = MALLOC_LIBRARY;
	} else {
		snprintf(text, sizeof(text), "%.*s/" FOR_EACH_PLATFORM, folder_length, path);
		if (!access(text, R_OK))
			path = text;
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

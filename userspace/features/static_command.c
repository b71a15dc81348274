// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lets libjfrprof in a static command open the device. The command has no seccomp filter but the
 * recorder's own, under which that works. lib/api/start_up.c reads the variable.
 */
#include "features/static_command.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE "JFRPROF_STATIC"
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

/* The file that execvp() will run, or -1. */
static int open_command(const char *name)
{
	char path[PATH_MAX];

	if (strchr(name, '/'))
		return open(name, OPEN_FLAGS);
	for (const char *rest = getenv("PATH") ?: "/bin:/usr/bin"; *rest;) {
		int length = strcspn(rest, ":");

		snprintf(path, sizeof(path), "%.*s%s%s", length, rest, length ? "/" : "", name);
		if (!access(path, X_OK))
			return open(path, OPEN_FLAGS);
		rest += length + !!rest[length];
	}
	return -1;
}

static bool is_static(int fd)
{
	Elf64_Ehdr file;
	Elf64_Phdr segment;

	if (pread(fd, &file, sizeof(file), 0) != sizeof(file) ||
	    memcmp(file.e_ident, ELFMAG, SELFMAG) || file.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	for (size_t i = 0; i < file.e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment), file.e_phoff + i * sizeof(segment)) !=
			    sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return false;
	return true;
}

int static_command_install(struct recorder *recorder, struct error *error)
{
	const struct target_options *target = &recorder_options(recorder)->target;
	bool wanted;
	int fd;

	if (target->kind != TARGET_COMMAND || !strcmp(getenv(VARIABLE) ?: "", "1"))
		return 0;
	fd = open_command(target->command[0]);
	if (fd < 0)
		return 0;
	wanted = is_static(fd);
	close(fd);
	if (wanted && recorder_set_command_variable(recorder, VARIABLE, target->command[0]))
		return refuse(error, "cannot record scopes: out of memory");
	return 0;
}

// SPDX-License-Identifier: MIT
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "lib/core/query.h"

uint32_t query_library = JFRPROF_LIBRARY_API;

static bool has_loader(void)
{
	const Elf64_Phdr *headers = (const void *)getauxval(AT_PHDR);

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++)
		if (headers[i].p_type == PT_INTERP)
			return true;
	return false;
}

/*
 * A static program may have inherited a seccomp filter that forbids opening a file, and cannot ask
 * without a system call. So someone must vouch for it: the user with "1", or `jfrprof record` with
 * the name of the command that it runs itself.
 */
static bool is_vouched_for(void)
{
	char *word = getenv("JFRPROF_STATIC");

	if (!word || !*word)
		return false;
	if (!strcmp(word, "1"))
		return true;
	if (strcmp(word, program_invocation_name))
		return false;
	*word = '\0'; /* the program may install a filter and then run itself again */
	return true;
}

/* Runs before the program can install a filter or lose the device's path. */
__attribute__((constructor(101))) static void start_up(void)
{
	if (has_loader() || is_vouched_for())
		device_connect();
	query_scope_threshold();
}

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where automatic dumps go: files named RECORDING-TIME-TRIGGER.jfr, bounded in total size. */
#ifndef JFRPROF_STORE_DUMP_DIRECTORY_H
#define JFRPROF_STORE_DUMP_DIRECTORY_H

#include <limits.h>

#include "store/dump.h"

struct dump_directory {
	char path[PATH_MAX]; /* absolute. Opened anew for each dump, so it may come and go. */
	const char *recording;
	uint64_t max_size; /* 0 for no limit */
};

/*
 * Dumps the repository into a new file, whose name goes to @name, and removes the recording's
 * oldest dumps until the rest fit. Those of a crash or an OOM kill go last, and only for another
 * such dump. Any thread may call it. Returns 0, or -errno with @error set.
 */
int dump_directory_add(const struct dump_directory *dumps, const struct dump_request *source,
		       const char *trigger, char name[NAME_MAX + 1], struct error *error);

#endif

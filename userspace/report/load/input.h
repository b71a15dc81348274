/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A recording to read: a file, or what a pipe delivered. */
#ifndef JFRPROF_REPORT_LOAD_INPUT_H
#define JFRPROF_REPORT_LOAD_INPUT_H

#include <stdint.h>

#include "base/error.h"

struct input {
	const char *name;
	int fd; /* seekable */
	uint64_t size;
};

/*
 * Opens @path, which must outlive @input; "-" is standard input. A pipe is first copied to a
 * temporary file. Returns 0, or -errno with a whole message in @error. The caller closes the fd.
 */
int input_open(struct input *input, const char *path, struct error *error);

/* Tells a recording, however damaged, from a file that is something else. Returns as above. */
int input_check_signature(const struct input *input, struct error *error);

#endif

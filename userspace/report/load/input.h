/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A recording to read: a file, or what a pipe delivered. */
#ifndef JFRPROF_REPORT_LOAD_INPUT_H
#define JFRPROF_REPORT_LOAD_INPUT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* So many inputs stay open throughout. Any more are opened only while they are read. */
#define INPUT_MAX_OPEN 128

struct input {
	const char *name;
	int fd; /* seekable; -1 while it is parked */
	uint64_t size;
	bool can_reopen;
	bool is_chunk_file; /* of a repository: whatever it holds is a recording, or damage */
	bool continues;	    /* it follows the input before it, as if the two were one file */
};

/*
 * Opens @path, which must outlive @input; "-" is standard input. A pipe or a gzipped file is first
 * copied to a temporary file. Returns 0, or -errno with a whole message in @error. The caller
 * closes the fd.
 */
int input_open(struct input *input, const char *path, struct error *error);

/* Closes it, if its name can open it again. */
void input_park(struct input *input);

/* Makes @copy an open input, even if @input is parked. Returns as above. */
int input_borrow(const struct input *input, struct input *copy, struct error *error);
void input_give_back(const struct input *input, const struct input *copy);

/* Tells a recording, however damaged, from a file that is something else. Returns as above. */
int input_check_signature(const struct input *input, struct error *error);

#endif

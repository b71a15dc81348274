/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the recordings that a command line names. A repository stands for its chunks. */
#ifndef JFRPROF_CLI_INPUTS_H
#define JFRPROF_CLI_INPUTS_H

#include "base/buffer.h"
#include "report/load/input.h"

/* Zeroed, it is empty. */
struct inputs {
	ARRAY(struct input) files;
	ARRAY(char *) chunk_names;
};

/* @paths must outlive @inputs. Returns 0, or -errno with @error set. Close them either way. */
int inputs_open(struct inputs *inputs, const char *const *paths, size_t count, struct error *error);
void inputs_close(struct inputs *inputs);

#endif

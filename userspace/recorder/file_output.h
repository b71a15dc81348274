/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The output of "record": one file, which is valid after every write. */
#ifndef JFRPROF_RECORDER_FILE_OUTPUT_H
#define JFRPROF_RECORDER_FILE_OUTPUT_H

#include "recorder/recorder.h"

struct file_output {
	struct recorder_output output;
	bool created;
	bool begun;
	bool failing;
	uint64_t failures_reported;
	struct syncer *syncer;
	bool was_synced;
};

/* Makes sure that @path can be written. A file that is there is not touched before a flush. */
int file_output_open(struct file_output *file, const char *path, struct error *error);

/* Removes the file again if it is new and was never flushed. */
void file_output_close(struct file_output *file);

/* Reading a recording takes no rights, so it belongs to whoever typed "sudo jfrprof". */
bool give_to_sudo_user(int fd);

#endif

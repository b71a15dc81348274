/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One recording, from the kernel session to the chunks. The calls go in the order given here.
 * A process has one recorder: it takes over the signals that end a program, and drops privileges.
 */
#ifndef JFRPROF_RECORDER_RECORDER_H
#define JFRPROF_RECORDER_RECORDER_H

#include "jfr/stack_tally.h"
#include "recorder/options.h"

struct recorder;

/* Where the chunks go. */
struct recorder_output {
	int fd; /* for the first chunk; nothing is written to it before recorder_run() */
	/* As in struct jfr_writer_options. */
	uint64_t origin_epoch_ns;
	/* For jdk.ActiveRecording. 0 is no limit. */
	const char *destination;
	uint64_t max_age_ns;
	uint64_t max_size;
	uint64_t flush_interval_ns; /* a second at most */
	bool is_dumped;		    /* so its end must hold what any dump does */
	/*
	 * Flushes recorder_writer(), rotates when it sees fit, and reports its own failures.
	 * Called as recorder_run() begins, at each interval, and with @last set to finish the file.
	 */
	int (*flush)(struct recorder_output *output, struct recorder *recorder, bool last);
};

struct recorder_summary {
	uint64_t samples; /* CPU events in the file */
	uint64_t samples_lost;
	uint64_t other_events_lost;
	uint64_t events_thinned;
	struct jfr_stack_tally stacks;
	uint64_t bytes;
	uint64_t duration_ns;
	uint64_t unsampled_ns;
	const char *unsampled_reason;
	const char *source;
	bool rings_overflowed;
};

/* Opens the source, and so finds out whether recording is possible. Add features next. */
int recorder_create(struct recorder **recorder, const struct recorder_options *options,
		    struct error *error);

/* Attaches to the targets; a command has been executed when this returns 0. */
int recorder_start(struct recorder *recorder, struct recorder_output *output, struct error *error);

/* Records until the end, stops the features and closes the session. Returns the last flush's. */
int recorder_run(struct recorder *recorder);

void recorder_summarize(const struct recorder *recorder, struct recorder_summary *summary);

/* Waits for the command and returns its status as a shell would. 0 if there was no command. */
int recorder_wait_for_command(struct recorder *recorder);

/* At any point; accepts NULL. A command that is running runs on. */
void recorder_destroy(struct recorder *recorder);

#endif

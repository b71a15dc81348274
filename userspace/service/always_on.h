/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A named recording: it fills a repository, and answers "dump" and "stop". */
#ifndef JFRPROF_SERVICE_ALWAYS_ON_H
#define JFRPROF_SERVICE_ALWAYS_ON_H

#include "recorder/recorder.h"
#include "service/triggers.h"
#include "store/repository.h"

struct always_on;

struct always_on_options {
	struct repository_options repository; /* a NULL path is the name's default; no callback */
	struct trigger_options triggers;
};

/*
 * Between recorder_create() and recorder_start(): takes the recorder's name and the repository.
 * Returns 0, or -errno with @error set. Close it either way.
 */
int always_on_open(struct always_on **service, struct recorder *recorder,
		   const struct always_on_options *options, struct error *error);

/* For recorder_start(). Its destination is the repository's path. */
struct recorder_output *always_on_output(struct always_on *service);

/* A descriptor for the messages of a recorder that has no terminal, or -errno. */
int always_on_open_log(const struct always_on *service);

bool always_on_was_stopped(const struct always_on *service);

/* Once the recording has ended: frees the name and the repository, then answers "stop". */
void always_on_release(struct always_on *service);

/* After recorder_destroy(). Releases it if that has not been done. Accepts NULL. */
void always_on_close(struct always_on *service);

#endif

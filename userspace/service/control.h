/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How "dump" and "stop" reach a named recorder.
 *
 * Each user has a private runtime directory, with three files for each name: NAME.lock, which the
 * recorder holds locked and which says where its repository is; NAME.log; and NAME.socket. A client
 * sends one request and gets one reply, with a descriptor of the repository. It then copies the
 * chunks itself, so a client that is slow or stuck costs the recorder nothing.
 */
#ifndef JFRPROF_SERVICE_CONTROL_H
#define JFRPROF_SERVICE_CONTROL_H

#include <limits.h>

#include "base/error.h"

#define CONTROL_ROOT_DIRECTORY "/run/jfrprof"
#define CONTROL_USER_DIRECTORY "/tmp/jfrprof-" /* and the uid */

enum control_request {
	CONTROL_DUMP = 'd',
	CONTROL_STOP = 's',
};

/* The recorder's side. Functions with @error set it when they return -errno. */
struct control_name {
	const char *name;
	char directory_path[64];
	int directory;
	int lock;
	int listener; /* does not block */
};

/* Returns 0 if @name can name a recording. */
int control_check_name(const char *name, struct error *error);

/* Takes the name and listens. Release it even after a failure. */
int control_claim(struct control_name *claim, const char *name, struct error *error);
void control_release(struct control_name *claim);

/* Notes the repository, for a client that comes when the recorder is gone. */
void control_note_repository(const struct control_name *claim, const char *path);

/* Empties and opens NAME.log. Returns a descriptor or -errno. */
int control_open_log(const struct control_name *claim);

/* @flush_error is 0 or -errno; @repository is a descriptor, or negative if there is none. */
void control_reply(int client, int flush_error, int repository);

/* The client's side. */
struct control_answer {
	int flush_error; /* if not 0, the newest events are not in the repository */
	int repository;	 /* the caller's to close; -1 if the recorder has none now */
};

/* Where a recording of this name goes unless it is told. Returns 0 or -errno. */
int control_default_repository(const char *name, char path[PATH_MAX]);

/* Where the last recorder of this name put its repository, or else the default. */
int control_find_repository(const char *name, char path[PATH_MAX], struct error *error);

/* After CONTROL_STOP, returns only when the name and the repository are free again. */
int control_ask(const char *name, enum control_request request, struct control_answer *answer,
		struct error *error);

/* This user's directory of sockets, made if need be. Returns a descriptor or -errno. */
int control_open_directory(void);

#endif

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command of "record -- CMD": a child that is held back until the recording is ready. */
#ifndef JFRPROF_RECORDER_COMMAND_H
#define JFRPROF_RECORDER_COMMAND_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "recorder/signals.h"

struct command {
	char **argv;
	const struct signals *signals;
	ARRAY(char *) variables; /* NAME=VALUE */
	char *user;		 /* NULL to stay who we are */
	uid_t uid;
	gid_t gid;

	pid_t pid; /* 0 until it is forked */
	bool keeps_off_terminal;
	int socket; /* to the child while it is held back, else -1 */
	bool exited;
	bool signalled;
	int status; /* as a shell gives it; 126 or 127 also when it could not be executed */
};

void command_init(struct command *command, char **argv, const struct signals *signals);
/* A child that is still held back exits without running anything. */
void command_free(struct command *command);

int command_set_variable(struct command *command, const char *name, const char *value);
/* @user is a name or a number. */
int command_set_user(struct command *command, const char *user, struct error *error);

/* While the process has one thread. */
int command_fork(struct command *command, struct error *error);
int command_execute(struct command *command, struct error *error);

/* Does not block. */
bool command_has_exited(struct command *command);

void command_pass_signal(struct command *command, const struct caught_signal *caught);

/* Passes signals on meanwhile, and stops waiting for a command that has outlived one. */
int command_wait(struct command *command);

#endif

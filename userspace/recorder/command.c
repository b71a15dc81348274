// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jfr/settings/value.h"

#define PASSWD_STRINGS_SIZE 16384
#define STATUS_CANNOT_EXECUTE 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNALLED 128

/* What the child sends if it gets no further. A successful exec just closes the socket. */
struct child_failure {
	bool changing_user;
	int error;
};

void command_init(struct command *command, char **argv, const struct signals *signals)
{
	*command = (struct command){ .argv = argv, .signals = signals, .socket = -1 };
}

static void close_socket(struct command *command)
{
	close(command->socket);
	command->socket = -1;
}

void command_free(struct command *command)
{
	if (command->socket >= 0) {
		close_socket(command);
		waitpid(command->pid, NULL, 0);
	}
	for (size_t i = 0; i < command->variables.count; i++)
		mem_free(MEM_RECORDER, command->variables.items[i]);
	array_free(&command->variables, MEM_RECORDER);
	mem_free(MEM_RECORDER, command->user);
}

int command_set_variable(struct command *command, const char *name, const char *value)
{
	struct buffer text = BUFFER_INIT(MEM_RECORDER);

	if (array_reserve(&command->variables, command->variables.count + 1, MEM_RECORDER) ||
	    buffer_printf(&text, "%s=%s", name, value)) {
		buffer_free(&text);
		return -ENOMEM;
	}
	command->variables.items[command->variables.count++] = (char *)text.data;
	return 0;
}

int command_set_user(struct command *command, const char *user, struct error *error)
{
	struct passwd storage, *entry;
	char strings[PASSWD_STRINGS_SIZE];
	uint64_t uid;
	int err;

	err = getpwnam_r(user, &storage, strings, sizeof(strings), &entry);
	if (!entry && !jfr_parse_count(user, 0, (uid_t)-2, &uid, error))
		err = getpwuid_r(uid, &storage, strings, sizeof(strings), &entry);
	if (err && err != ENOENT)
		return refuse(error, "--user: cannot look '%s' up: %s", user, strerror(err));
	if (!entry)
		return refuse(error, "--user: there is no user '%s'; 'getent passwd' lists them",
			      user);
	command->uid = entry->pw_uid;
	command->gid = entry->pw_gid;
	command->user = mem_strdup(MEM_RECORDER, entry->pw_name);
	if (!command->user || command_set_variable(command, "HOME", entry->pw_dir) ||
	    command_set_variable(command, "USER", entry->pw_name) ||
	    command_set_variable(command, "LOGNAME", entry->pw_name))
		return refuse(error, "out of memory");
	return 0;
}

static bool become_user(const struct command *command)
{
	return !initgroups(command->user, command->gid) && !setgid(command->gid) &&
	       !setuid(command->uid);
}

static void leave_terminal(void)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(nothing, fd);
}

static _Noreturn void run_child(const struct command *command, int socket)
{
	struct child_failure failure = { 0 };
	char go;

	if (read(socket, &go, sizeof(go)) != sizeof(go))
		_exit(EXIT_FAILURE);
	for (size_t i = 0; i < command->variables.count; i++)
		putenv(command->variables.items[i]);
	if (command->keeps_off_terminal)
		leave_terminal();
	signals_restore(command->signals);
	failure.changing_user = command->user && !become_user(command);
	if (!failure.changing_user)
		execvp(command->argv[0], command->argv);
	failure.error = errno;
	send(socket, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure.error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE);
}

int command_fork(struct command *command, struct error *error)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return refuse(error, "cannot start '%s': %s", command->argv[0], strerror(errno));
	pid = fork();
	if (!pid) {
		close(ends[0]);
		run_child(command, ends[1]);
	}
	if (pid < 0) {
		refuse(error, "cannot start '%s': %s", command->argv[0], strerror(errno));
		close(ends[0]);
		close(ends[1]);
		return -EAGAIN;
	}
	close(ends[1]);
	command->socket = ends[0];
	command->pid = pid;
	return 0;
}

static bool reap(struct command *command, int flags)
{
	int status;

	if (!command->exited && waitpid(command->pid, &status, flags) == command->pid) {
		command->exited = true;
		command->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) :
							WEXITSTATUS(status);
	}
	return command->exited;
}

int command_execute(struct command *command, struct error *error)
{
	struct child_failure failure;
	bool failed;

	send(command->socket, "", 1, MSG_NOSIGNAL);
	failed = TEMP_FAILURE_RETRY(read(command->socket, &failure, sizeof(failure))) ==
		 sizeof(failure);
	close_socket(command);
	if (!failed)
		return 0;
	reap(command, 0);
	if (failure.changing_user)
		return refuse(error, "cannot become user '%s': %s; --user needs root",
			      command->user, strerror(failure.error));
	if (failure.error == ENOENT)
		return refuse(error,
			      "cannot run '%s': command not found; check its spelling and PATH",
			      command->argv[0]);
	return refuse(error, "cannot run '%s': %s; check that it is an executable program",
		      command->argv[0], strerror(failure.error));
}

bool command_has_exited(struct command *command)
{
	return reap(command, WNOHANG);
}

void command_pass_signal(struct command *command, const struct caught_signal *caught)
{
	/* A script's background job ignores SIGINT, yet whoever sent it means the job to end. */
	bool ignored = sigismember(&command->signals->inherited_ignored, caught->number);

	if (caught->from_terminal || command_has_exited(command))
		return;
	kill(command->pid, ignored ? SIGTERM : caught->number);
	command->signalled = true;
}

int command_wait(struct command *command)
{
	struct pollfd signals = { .fd = command->signals->fd, .events = POLLIN };
	struct caught_signal caught;

	while (!command_has_exited(command)) {
		poll(&signals, 1, -1);
		if (!signals_next(command->signals, &caught) || caught.number == SIGCHLD)
			continue;
		if (command->signalled && !caught.from_terminal && !command_has_exited(command))
			return STATUS_SIGNALLED + caught.number;
		command_pass_signal(command, &caught);
	}
	return command->status;
}

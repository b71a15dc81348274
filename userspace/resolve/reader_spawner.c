// SPDX-License-Identifier: GPL-2.0-or-later
#include "resolve/reader_spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/macros.h"
#include "base/privileges.h"
#include "resolve/reader.h"

#define SOCKET_FD (STDERR_FILENO + 1)
/* Readers that are idle take a moment to notice the end; any others are not waited for. */
#define FAREWELL_MICROSECONDS 100000

struct spawn_request {
	bool changes_user;
	uid_t uid;
	gid_t gid;
};

static uint64_t reading_capabilities(bool may_download)
{
	/* The second is for /proc/PID/root. Under "sudo -E" downloads go to the user's home. */
	return CAPABILITY(CAP_DAC_READ_SEARCH) | CAPABILITY(CAP_SYS_PTRACE) |
	       (may_download ? CAPABILITY(CAP_DAC_OVERRIDE) : 0);
}

/* Both of a process's names, so that pidof and pgrep find the recorder alone. */
static void take_name(const char *name)
{
	prctl(PR_SET_NAME, name);
	snprintf(program_invocation_name, strlen(program_invocation_name) + 1, "%s", name);
}

static bool take_identity(const struct spawn_request *request, bool may_download)
{
	if (!request->changes_user)
		return !privileges_drop(reading_capabilities(may_download));
	return !setgroups(0, NULL) && !setgid(request->gid) && !setuid(request->uid) &&
	       !privileges_drop(0);
}

static _Noreturn void run_reader(const struct spawn_request *request, int socket, bool may_download)
{
	close(SOCKET_FD);
	take_name("jfr-reader");
	if (take_identity(request, may_download)) {
		/* Only now: a change of user clears it. */
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		reader_serve(socket);
	}
	_exit(0);
}

/* Keeps @socket, as SOCKET_FD, and no pipe, terminal or mount of the recorder's. */
static bool let_go(int socket)
{
	int nothing;

	if (dup2(socket, SOCKET_FD) < 0)
		return false;
	nothing = open("/dev/null", O_RDWR);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(nothing, fd);
	closefrom(SOCKET_FD + 1);
	return setsid() >= 0 && !chdir("/");
}

static void set_signals(void)
{
	/* A service manager signals every process at once, and the last files are still to be read. */
	static const int ignored[] = { SIGTERM, SIGINT, SIGHUP, SIGCHLD };
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGALRM, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void run_spawner(int socket, bool may_download)
{
	struct spawn_request request;

	take_name("jfr-spawner");
	set_signals();
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (!let_go(socket) || privileges_drop(reading_capabilities(may_download) |
					       CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID)))
		_exit(1);
	while (!channel_receive_with_fd(SOCKET_FD, &request, sizeof(request), &socket)) {
		if (!fork())
			run_reader(&request, socket, may_download);
		close(socket);
	}
	ualarm(FAREWELL_MICROSECONDS, 0);
	/* With SIGCHLD ignored, this returns when the last child is gone. */
	wait(NULL);
	_exit(0);
}

int reader_spawner_start(struct reader_spawner *spawner, bool may_download)
{
	int ends[2], err;
	pid_t pid;

	/* Packets, so that the requests of several threads cannot mix. */
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	pid = fork();
	if (!pid) {
		close(ends[0]);
		run_spawner(ends[1], may_download);
	}
	err = pid < 0 ? -errno : 0;
	close(ends[1]);
	if (err)
		close(ends[0]);
	else
		*spawner = (struct reader_spawner){ pid, ends[0], may_download };
	return err;
}

void reader_spawner_stop(struct reader_spawner *spawner)
{
	if (!spawner->pid)
		return;
	/* A command that is still held back has a copy of the socket, so closing is not enough. */
	shutdown(spawner->socket, SHUT_RDWR);
	close(spawner->socket);
	waitpid(spawner->pid, NULL, 0);
	spawner->pid = 0;
}

int reader_spawn(const struct reader_spawner *spawner, const struct load_client *user)
{
	struct spawn_request request = { 0 };
	int ends[2], err;

	if (user)
		request = (struct spawn_request){ true, user->uid, user->gid };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	err = channel_send_with_fd(spawner->socket, &request, sizeof(request), ends[1]);
	close(ends[1]);
	if (err)
		close(ends[0]);
	return err ?: ends[0];
}

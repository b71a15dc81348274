// SPDX-License-Identifier: GPL-2.0-or-later
#include "service/control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "store/private_directory.h"
#include "uapi/jfrprof.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@:+\\"
#define FILE_NAME_SIZE (JFRPROF_SESSION_NAME_SIZE + 8)
#define ANSWER_SECONDS 60
#define STATE_DIRECTORY "/var/lib/jfrprof"

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int control_check_name(const char *name, struct error *error)
{
	size_t length = strlen(name);

	if (length && length < JFRPROF_SESSION_NAME_SIZE &&
	    strspn(name, NAME_CHARACTERS) == length && *name != '.' && *name != '-')
		return 0;
	return refuse(
		error,
		"'%.80s' cannot name a recording; use 1 to %d letters, digits and . _ - @ : + \\, not starting with . or -",
		name, JFRPROF_SESSION_NAME_SIZE - 1);
}

/* Chosen by user id alone, so that a service and a login shell agree on it. */
static int open_runtime_directory(struct control_name *claim, bool create, struct error *error)
{
	struct error cause;
	int err;

	if (geteuid())
		snprintf(claim->directory_path, sizeof(claim->directory_path),
			 CONTROL_USER_DIRECTORY "%u", geteuid());
	else
		snprintf(claim->directory_path, sizeof(claim->directory_path),
			 CONTROL_ROOT_DIRECTORY);
	claim->directory = directory_open(claim->directory_path, create, &cause);
	err = claim->directory < 0 ? claim->directory :
				     directory_check_private(claim->directory, &cause);
	if (err)
		refuse(error, "cannot use %s for the recorder's socket: %s%s",
		       claim->directory_path, cause.text, err == -EPERM ? "; remove it" : "");
	return err;
}

static char *file_name(const struct control_name *claim, const char *suffix,
		       char name[FILE_NAME_SIZE])
{
	snprintf(name, FILE_NAME_SIZE, "%s.%s", claim->name, suffix);
	return name;
}

static int open_file(const struct control_name *claim, const char *suffix, int flags)
{
	char name[FILE_NAME_SIZE];
	int fd = openat(claim->directory, file_name(claim, suffix, name),
			flags | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	return fd;
}

/* Through the directory that was checked, whatever has become of its path. */
static struct sockaddr_un socket_address(const struct control_name *claim)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char name[FILE_NAME_SIZE];

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s",
		 claim->directory, file_name(claim, "socket", name));
	return address;
}

static int start_listening(struct control_name *claim)
{
	struct sockaddr_un address = socket_address(claim);

	unlink(address.sun_path); /* a killed recorder's */
	claim->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (claim->listener < 0 || fchmod(claim->listener, 0600) ||
	    bind(claim->listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(claim->listener, SOMAXCONN))
		return -errno;
	return 0;
}

static struct control_name unclaimed(const char *name)
{
	return (struct control_name){ .name = name, .directory = -1, .lock = -1, .listener = -1 };
}

int control_open_directory(void)
{
	struct control_name claim = unclaimed(NULL);
	struct error ignored;
	int err = open_runtime_directory(&claim, true, &ignored);

	if (err)
		control_release(&claim);
	return err ?: claim.directory;
}

int control_claim(struct control_name *claim, const char *name, struct error *error)
{
	int err;

	*claim = unclaimed(name);
	err = open_runtime_directory(claim, true, error);
	if (err)
		return err;
	claim->lock = open_file(claim, "lock", O_RDWR | O_CREAT);
	if (claim->lock < 0)
		err = claim->lock;
	else
		err = flock(claim->lock, LOCK_EX | LOCK_NB) ? -errno : start_listening(claim);
	if (err == -EWOULDBLOCK)
		refuse(error,
		       "a recording named '%s' is already running; end it with 'jfrprof stop %s', or choose another --name",
		       name, name);
	else if (err)
		refuse(error, "cannot make the recorder's socket in %s: %s", claim->directory_path,
		       strerror(-err));
	return err;
}

void control_release(struct control_name *claim)
{
	if (claim->listener >= 0) {
		struct sockaddr_un address = socket_address(claim);

		unlink(address.sun_path);
		close(claim->listener);
	}
	if (claim->lock >= 0)
		close(claim->lock);
	if (claim->directory >= 0)
		close(claim->directory);
	*claim = unclaimed(claim->name);
}

void control_note_repository(const struct control_name *claim, const char *path)
{
	if (!ftruncate(claim->lock, 0))
		dprintf(claim->lock, "%s", path);
}

int control_open_log(const struct control_name *claim)
{
	return open_file(claim, "log", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
}

void control_reply(int client, int flush_error, int repository)
{
	union descriptor_message control = { .header = { .cmsg_len = CMSG_LEN(sizeof(int)),
							 .cmsg_level = SOL_SOCKET,
							 .cmsg_type = SCM_RIGHTS } };
	struct iovec data = { &flush_error, sizeof(flush_error) };
	struct msghdr reply = { .msg_iov = &data, .msg_iovlen = 1 };

	if (repository >= 0) {
		memcpy(CMSG_DATA(&control.header), &repository, sizeof(repository));
		reply.msg_control = &control;
		reply.msg_controllen = sizeof(control);
	}
	sendmsg(client, &reply, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int receive_answer(int fd, struct control_answer *answer)
{
	union descriptor_message control;
	struct iovec data = { &answer->flush_error, sizeof(answer->flush_error) };
	struct msghdr reply = { .msg_iov = &data,
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = sizeof(control) };
	ssize_t size;

	do
		size = recvmsg(fd, &reply, MSG_CMSG_CLOEXEC);
	while (size < 0 && errno == EINTR);
	if (size != sizeof(answer->flush_error))
		return size < 0 ? -errno : -ECONNRESET;
	answer->repository = -1;
	if (CMSG_FIRSTHDR(&reply))
		memcpy(&answer->repository, CMSG_DATA(&control.header), sizeof(int));
	return 0;
}

static int converse(const struct control_name *claim, char request, struct control_answer *answer)
{
	static const struct timeval patience = { .tv_sec = ANSWER_SECONDS };
	struct sockaddr_un address = socket_address(claim);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), err;

	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    send(fd, &request, 1, MSG_NOSIGNAL) < 0)
		err = -errno;
	else
		err = receive_answer(fd, answer);
	close(fd);
	return err;
}

int control_default_repository(const char *name, char path[PATH_MAX])
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	int length;

	if (!geteuid())
		length = snprintf(path, PATH_MAX, STATE_DIRECTORY "/%s", name);
	else if (state && *state == '/')
		length = snprintf(path, PATH_MAX, "%s/jfrprof/%s", state, name);
	else if (home && *home == '/')
		length = snprintf(path, PATH_MAX, "%s/.local/state/jfrprof/%s", home, name);
	else
		return -ENOENT;
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static bool read_noted_repository(const struct control_name *claim, char path[PATH_MAX])
{
	int fd = open_file(claim, "lock", O_RDONLY);
	ssize_t size = fd < 0 ? 0 : read(fd, path, PATH_MAX - 1);

	if (fd >= 0)
		close(fd);
	path[size > 0 ? size : 0] = '\0';
	return *path;
}

int control_find_repository(const char *name, char path[PATH_MAX], struct error *error)
{
	struct control_name claim = unclaimed(name);
	int err = control_check_name(name, error);
	struct error ignored;

	if (!err &&
	    (open_runtime_directory(&claim, false, &ignored) ||
	     !read_noted_repository(&claim, path)) &&
	    control_default_repository(name, path))
		err = refuse(error, "cannot tell where the repository of '%s' is; give its path",
			     name);
	control_release(&claim);
	return err;
}

static void explain_absence(const struct control_name *claim, struct error *error)
{
	char path[PATH_MAX];

	if (read_noted_repository(claim, path))
		refuse(error,
		       "the recording '%s' is no longer running; get what it kept with 'jfrprof dump %s -o FILE'",
		       claim->name, path);
	else
		refuse(error,
		       "this user has no recording named '%s'; 'sudo jfrprof status' lists all, and a repository is given with a '/', as in ./%s",
		       claim->name, claim->name);
}

int control_ask(const char *name, enum control_request request, struct control_answer *answer,
		struct error *error)
{
	struct control_name claim = unclaimed(name);
	int err = control_check_name(name, error);

	if (!err)
		err = open_runtime_directory(&claim, false, error);
	if (!err) {
		err = converse(&claim, (char)request, answer);
		if (err)
			refuse(error,
			       "the recorder '%s' did not answer: %s; 'jfrprof dump DIR' reads its repository without it",
			       name, strerror(err == -EAGAIN ? ETIMEDOUT : -err));
	}
	if (err == -ENOENT || err == -ECONNREFUSED || err == -ECONNRESET)
		explain_absence(&claim, error);
	control_release(&claim);
	return err;
}

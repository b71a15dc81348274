// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union fd_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int channel_send(int socket, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL));

		if (sent <= 0)
			return -EPIPE;
		done += sent;
	}
	return 0;
}

int channel_receive(int socket, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			recv(socket, (char *)data + done, size - done, MSG_WAITALL));

		if (got <= 0)
			return -EPIPE;
		done += got;
	}
	return 0;
}

int channel_send_with_fd(int socket, const void *data, size_t size, int fd)
{
	union fd_message control = { .bytes = { 0 } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ (void *)data, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = fd < 0 ? 0 : sizeof(control),
	};
	ssize_t sent;

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
	return sent <= 0 ? -EPIPE : channel_send(socket, (const char *)data + sent, size - sent);
}

int channel_receive_with_fd(int socket, void *data, size_t size, int *fd)
{
	union fd_message control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ data, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	*fd = -1;
	if (got <= 0)
		return -EPIPE;
	if (CMSG_FIRSTHDR(&message))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return channel_receive(socket, (char *)data + got, size - got);
}
